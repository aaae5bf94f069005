//! Pasted text to verdicts, through `message` and the engine's diagnosis. It does no I/O.
