/*
 * generate-filters ARCH: compiles the allow-list at build time and prints it as C.
 *
 * The BPF is generated here, because the list allows some calls for all arguments but a few, which
 * libseccomp's rules cannot express.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>

#include "base/arena.h"
#include "seccomp/allowlist.h"
#include "seccomp/calls.h"
#include "seccomp/condense.h"

enum { NUMBERS = 1024 };

struct range {
	uint32_t first; /* it ends where the next begins */
	const struct call_case *cases;
};

struct program {
	struct arena arena;
	LIST(struct sock_filter) code;
	bool notifying;
};

static const struct call_case killed[] = { { SECCOMP_RET_KILL_PROCESS } };

static size_t emit(struct program *p, int code, uint32_t k, int if_true, int if_false)
{
	*LIST_PUSH(&p->arena, &p->code) =
		(struct sock_filter){ (uint16_t)code, (uint8_t)if_true, (uint8_t)if_false, k };
	return p->code.count - 1;
}

/* Returns the jump offset from the instruction at `from` to the next one to be emitted. */
static uint32_t distance(const struct program *p, size_t from)
{
	return (uint32_t)(p->code.count - from - 1);
}

static size_t emit_test(struct program *p, const struct call_test *test)
{
	size_t low_half = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0;
	size_t offset = offsetof(struct seccomp_data, args) + 8 * (size_t)test->argument + low_half;

	emit(p, BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset, 0, 0);
	if (test->mask != UINT32_MAX)
		emit(p, BPF_ALU | BPF_AND | BPF_K, test->mask, 0, 0);
	return emit(p, BPF_JMP | BPF_JEQ | BPF_K, test->value, 0, 0);
}

static void emit_cases(struct program *p, const struct call_case *cases)
{
	for (size_t count = 1; count; cases++) {
		size_t jumps[COUNT_OF(cases->tests)];

		for (count = 0; count < COUNT_OF(jumps) && cases->tests[count].how; count++)
			jumps[count] = emit_test(p, &cases->tests[count]);
		uint32_t action = cases->action;
		if (p->notifying && !cases->quiet &&
		    (action & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO)
			action = SECCOMP_RET_USER_NOTIF | (action & SECCOMP_RET_DATA);
		emit(p, BPF_RET | BPF_K, action, 0, 0);

		for (size_t i = 0; i < count; i++) {
			struct sock_filter *jump = &p->code.items[jumps[i]];
			uint8_t *to_next =
				cases->tests[i].how == TEST_EQUAL ? &jump->jf : &jump->jt;
			*to_next = (uint8_t)distance(p, jumps[i]);
		}
	}
}

/* Emits the ranges from the highest down, so that each needs only a test of its lower bound. */
static void emit_ranges(struct program *p, const struct range *ranges, size_t count)
{
	while (--count) {
		size_t test = emit(p, BPF_JMP | BPF_JGE | BPF_K, ranges[count].first, 0, 0);

		emit_cases(p, ranges[count].cases);
		p->code.items[test].jf = (uint8_t)distance(p, test);
	}
	emit_cases(p, ranges->cases);
}

static void emit_architecture(struct program *p, uint32_t arch, unsigned variant)
{
	const struct call_case *absent = allowlist_find(NULL, variant);
	LIST(struct range) ranges = { 0 };

	for (uint32_t number = 0; number <= NUMBERS; number++) {
		const char *name = call_name_of(&p->arena, arch, (int)number);
		const struct call_case *cases =
			number < NUMBERS ? allowlist_find(name, variant) : absent;

		if (!ranges.count || ranges.items[ranges.count - 1].cases != cases)
			*LIST_PUSH(&p->arena, &ranges) = (struct range){ number, cases };
	}
	/* x32 has the same AUDIT_ARCH; -1 is a call that a tracer skips */
	if (arch == SCMP_ARCH_X86_64) {
		*LIST_PUSH(&p->arena, &ranges) = (struct range){ CALL_X32_BIT, killed };
		*LIST_PUSH(&p->arena, &ranges) = (struct range){ UINT32_MAX, absent };
	}

	emit(p, BPF_JMP | BPF_JEQ | BPF_K, arch, 1, 0);
	size_t skip = emit(p, BPF_JMP | BPF_JA, 0, 0, 0);
	emit(p, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
	emit_ranges(p, ranges.items, ranges.count);
	p->code.items[skip].k = distance(p, skip);
}

static void print_variant(uint32_t arch, unsigned variant)
{
	struct program p = { .notifying = variant & ALLOWLIST_NOTIFYING };

	emit(&p, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch), 0, 0);
	emit_architecture(&p, arch, variant);
	if (variant & FILTER_32_BIT && arch == SCMP_ARCH_X86_64)
		emit_architecture(&p, SCMP_ARCH_X86, variant);
	emit_cases(&p, killed);

	struct filter filter =
		filter_condense(&p.arena, &(struct filter){ p.code.items, (uint16_t)p.code.count });
	printf("\t{ (const struct sock_filter[]){\n");
	for (const struct sock_filter *at = filter.code; at < filter.code + filter.length; at++)
		printf("\t\t{ 0x%02x, %u, %u, 0x%x },\n", at->code, at->jt, at->jf, at->k);
	printf("\t}, %u, 0 },\n", filter.length);
	arena_free(&p.arena);
}

static void print_table(const char *name, uint32_t arch, unsigned extra)
{
	printf("\nconst struct filter %s[FILTER_VARIANTS] = {\n", name);
	for (unsigned variant = 0; variant < FILTER_VARIANTS; variant++)
		print_variant(arch, variant | extra);
	printf("};\n");
}

/* Prints each listed name that has no number, since the filter would leave that call out. */
static bool names_are_known(void)
{
	struct arena arena = { 0 };
	bool known = true;

	for (const struct call_group *group = allowlist; group->names; group++) {
		char *rest = arena_printf(&arena, "%s", group->names);

		for (const char *name; (name = strsep(&rest, " "));) {
			if (call_is_known(name))
				continue;
			fprintf(stderr, "the system call %s has no number; add it to calls.c\n",
				name);
			known = false;
		}
	}
	arena_free(&arena);
	return known;
}

int main(int argc, char **argv)
{
	uint32_t arch = argc == 2 ? seccomp_arch_resolve_name(argv[1]) : 0;

	if (arch != SCMP_ARCH_X86_64 && arch != SCMP_ARCH_AARCH64) {
		fprintf(stderr, "usage: %s x86_64|aarch64\n", argv[0]);
		return 2;
	}
	if (!names_are_known())
		return 1;
	printf("/* Generated from allowlist.c. */\n#include \"seccomp/notify.h\"\n");
	print_table("filter_builtin", arch, 0);
	print_table("filter_notifying", arch, ALLOWLIST_NOTIFYING);
	return fflush(stdout) == 0 ? 0 : 1;
}
