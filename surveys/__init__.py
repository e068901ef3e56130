"""The simulator on other people's kernels: liger-kernel and fla-core, as installed, and with bugs planted."""
