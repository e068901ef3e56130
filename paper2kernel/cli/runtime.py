"""`paper2kernel runtime`."""

from paper2kernel.workspace import WorkspaceError


def runtime() -> None:
    """Fetch, with pip and npm, what lets the site run exercises and theorems in the page."""
    from paper2kernel.site.in_page.runtime import FetchError, fetch

    try:
        print(f"The runtime is in {fetch()}. `paper2kernel site` copies it into the site.")
    except FetchError as error:
        raise WorkspaceError(f"the runtime for the pages could not be fetched: {error}") from None
