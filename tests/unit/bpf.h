/* Runs a seccomp filter as the kernel would, without loading it. */
#pragma once

#include <linux/seccomp.h>
#include <seccomp.h>

#include "seccomp/filter.h"
#include "unit.h"

#define ALLOW SECCOMP_RET_ALLOW
#define KILL SECCOMP_RET_KILL_PROCESS
#define ERRNO(code) (SECCOMP_RET_ERRNO | (code))

enum { X32_BIT = 0x40000000, CALL_NUMBERS = 1100 };

uint32_t bpf_run(const struct filter *filter, const struct seccomp_data *call);

/* A native call, by its name. */
uint32_t bpf_call(const struct filter *filter, const char *name, uint64_t first, uint64_t second);

/* "" if the ABI has no call of that number. */
const char *call_name(uint32_t arch, int number);
