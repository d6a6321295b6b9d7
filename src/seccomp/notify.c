#include "seccomp/notify.h"

#include <errno.h>
#include <seccomp.h>
#include <stdbool.h>
#include <string.h>

#include "seccomp/calls.h"
#include "seccomp/condense.h"

#define RETURN (BPF_RET | BPF_K)

struct filter filter_join(struct arena *arena, const struct filter *builtin,
			  const struct filter *bundle)
{
	size_t length = (size_t)builtin->length + bundle->length;
	if (length > BPF_MAXINSNS)
		return (struct filter){ 0 };

	struct sock_filter *code = arena_alloc(arena, length, sizeof *code);
	memcpy(mempcpy(code, builtin->code, builtin->length * sizeof *code), bundle->code,
	       bundle->length * sizeof *code);
	for (size_t i = 0; i < length; i++) {
		uint32_t action = code[i].k & SECCOMP_RET_ACTION_FULL,
			 data = code[i].k & SECCOMP_RET_DATA;

		if (code[i].code != RETURN)
			continue;
		if (i < builtin->length && action == SECCOMP_RET_ALLOW)
			code[i] = (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA,
							       (uint32_t)(builtin->length - i - 1));
		else if (i >= builtin->length && action == SECCOMP_RET_ERRNO && data &&
			 data != ENOSYS)
			code[i].k = SECCOMP_RET_USER_NOTIF | data;
	}
	return filter_condense(arena, &(struct filter){ code, (uint16_t)length });
}

struct filter filter_without_check(struct arena *arena, const struct filter *filter, uint32_t check)
{
	struct sock_filter *code = arena_copy(arena, filter->code, filter->length * sizeof *code);

	for (size_t i = 0; i < filter->length; i++)
		if (code[i].code == RETURN && code[i].k == check)
			code[i].k = SECCOMP_RET_ALLOW;
	return (struct filter){ code, filter->length, filter->flags };
}

static bool jump_taken(const struct sock_filter *jump, uint32_t value)
{
	switch (BPF_OP(jump->code)) {
	case BPF_JEQ:
		return value == jump->k;
	case BPF_JGT:
		return value > jump->k;
	case BPF_JGE:
		return value >= jump->k;
	default:
		return value & jump->k;
	}
}

/*
 * Handles only the instructions that libseccomp and generate-filters emit.  Offsets are not
 * checked, because the kernel did that when the filter was loaded.
 */
uint32_t filter_run(const struct filter *filter, const struct seccomp_data *call)
{
	uint32_t value = 0;

	for (size_t i = 0; i < filter->length; i++) {
		const struct sock_filter *at = &filter->code[i];

		if (at->code == RETURN)
			return at->k;
		if (at->code == (BPF_LD | BPF_W | BPF_ABS))
			memcpy(&value, (const char *)call + at->k, sizeof value);
		else if (at->code == (BPF_ALU | BPF_AND | BPF_K))
			value &= at->k;
		else if (at->code == (BPF_JMP | BPF_JA))
			i += at->k;
		else
			i += jump_taken(at, value) ? at->jt : at->jf;
	}
	return SECCOMP_RET_KILL_PROCESS;
}

const char *filter_call_name(struct arena *arena, uint32_t arch, int number)
{
	if (arch == SCMP_ARCH_X86_64 && number > 0 && number & CALL_X32_BIT)
		arch = SCMP_ARCH_X32;
	return call_name_of(arena, arch, number) ?: arena_printf(arena, "%d", number);
}
