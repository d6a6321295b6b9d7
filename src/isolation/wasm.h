/* What the runtime and the runner both know of WebAssembly modules. */
#pragma once

#include "protocol/runner_spec.h"

#define WASM_MAGIC "\0asm"
#define WASM_PRELOAD JAIL_BACKEND "/sbx-reopen.so"

/* Opens a file in a root for reading.  A device is never opened, since that can have effects. */
int wasm_open_regular(int root_fd, const char *path, struct error *err);
