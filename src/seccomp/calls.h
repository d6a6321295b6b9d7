/*
 * The names and numbers of system calls.
 *
 * Every supported libseccomp knows the calls below number 424, where the kernel's tables no longer
 * change.  The later calls are in a table here, so no result depends on the version of libseccomp.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

/* The bit that marks a call number as one of the x32 ABI. */
enum { CALL_X32_BIT = 0x40000000 };

/* The highest number in the table. */
enum { CALL_NEWEST = 472 };

/* Returns the name of a call of the ABI `arch`, an SCMP_ARCH_* token, or NULL if it is unknown. */
const char *call_name_of(struct arena *arena, uint32_t arch, int number);

/* Returns the number that the table has for a call of the ABI `arch`, or -1. */
int call_recent_number(uint32_t arch, const char *name);

/* Returns whether any ABI has a call of this name. */
bool call_is_known(const char *name);
