/* Finding and recognising WebAssembly modules, for both the runtime and sbx-wasm. */
#pragma once

#include "protocol/runner_spec.h"

#define WASM_MAGIC "\0asm" /* the first bytes of a module */

/* The path in the jail of the library that is preloaded into wasmer; see runner_spec.h. */
#define WASM_PRELOAD JAIL_BACKEND "/sbx-reopen.so"

/*
 * Opens a regular file for reading, as though root_fd were "/", and returns the descriptor.  The
 * type is checked first, because merely opening a device can have side effects.
 */
int wasm_open_regular(int root_fd, const char *path, struct error *err);
