#include "bpf.h"

#include "seccomp/calls.h"

static bool holds(const struct sock_filter *at, uint32_t value)
{
	switch (at->code) {
	case BPF_JMP | BPF_JEQ | BPF_K:
		return value == at->k;
	case BPF_JMP | BPF_JGT | BPF_K:
		return value > at->k;
	case BPF_JMP | BPF_JGE | BPF_K:
		return value >= at->k;
	default:
		unit_fail(__FILE__, __LINE__, "unknown instruction %#x", at->code);
	}
}

uint32_t bpf_run(const struct filter *filter, const struct seccomp_data *call)
{
	uint32_t value = 0;

	for (size_t next = 0; next < filter->length;) {
		const struct sock_filter *at = &filter->code[next++];

		switch (at->code) {
		case BPF_RET | BPF_K:
			return at->k;
		case BPF_LD | BPF_W | BPF_ABS:
			CHECK(at->k % 4 == 0 && at->k < sizeof *call, "a load from %u", at->k);
			memcpy(&value, (const char *)call + at->k, sizeof value);
			break;
		case BPF_ALU | BPF_AND | BPF_K:
			value &= at->k;
			break;
		case BPF_JMP | BPF_JA:
			next += at->k;
			break;
		default:
			next += holds(at, value) ? at->jt : at->jf;
		}
	}
	unit_fail(__FILE__, __LINE__, "call %d ran off the end of the filter", call->nr);
}

uint32_t bpf_call(const struct filter *filter, const char *name, uint64_t first, uint64_t second)
{
	int recent = call_recent_number(seccomp_arch_native(), name);
	struct seccomp_data call = { recent >= 0 ? recent : seccomp_syscall_resolve_name(name),
				     seccomp_arch_native(), .args = { first, second } };

	CHECK(call.nr >= 0, "there is no call %s", name);
	return bpf_run(filter, &call);
}

const char *call_name(uint32_t arch, int number)
{
	return call_name_of(arena, arch, number) ?: "";
}
