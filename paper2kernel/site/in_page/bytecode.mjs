// node bytecode.mjs FOLDER: compiles, once and with the page's own Python, the modules that the grader imports from each
// wheel. Otherwise every reader's browser would, on every page, and that is most of the wait for a first verdict.
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const folder = process.argv[2];
const { loadPyodide } = await import(pathToFileURL(join(folder, "pyodide/pyodide.mjs")));
const python = await loadPyodide();
const extractDir = python.pyimport("site").getsitepackages().get(0);
const wheels = readdirSync(join(folder, "wheels"));
for (const wheel of wheels) {
  python.unpackArchive(new Uint8Array(readFileSync(join(folder, "wheels", wheel))), "zip", { extractDir });
}

const archive = python.runPython(`
import gc, io, pathlib, site, sys, zipfile

gc.disable()
sys.dont_write_bytecode = False
import mpmath, numpy.random, sympy, z3
sympy.expand(sympy.exp(sympy.Symbol("x") + 1))  # its first arithmetic imports more

UNCHECKED = (1).to_bytes(4, "little")  # the flag by which Python skips comparing the source's date

def archive(package):
    root, content = pathlib.Path(site.getsitepackages()[0]), io.BytesIO()
    with zipfile.ZipFile(content, "w") as zip:
        for file in sorted(root.glob(f"{package}/**/*.pyc")):
            code = file.read_bytes()
            entry = zipfile.ZipInfo(str(file.relative_to(root)))
            zip.writestr(entry, code[:4] + UNCHECKED + bytes(8) + code[16:], zipfile.ZIP_DEFLATED, 1)
    return content.getvalue()

archive
`);
for (const name of wheels.map((wheel) => wheel.split("-")[0])) {
  writeFileSync(join(folder, "wheels", `${name}-bytecode.zip`), archive(name.split("_")[0]).toJs());
}
