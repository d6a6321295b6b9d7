/*
 * generate-filters ARCH: compiles the system-call allow-list to BPF, and prints that as C.
 *
 * The build runs this program.  libseccomp does not generate the BPF, because the list allows some
 * calls for all but a few values of an argument, which libseccomp's rules cannot express.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "seccomp/allowlist.h"
#include "seccomp/calls.h"
#include "seccomp/condense.h"

enum { CALL_NUMBER_LIMIT = 1024 }; /* above the number of every system call */

/* Call numbers that are treated alike, from `first` up to the `first` of the next range. */
struct range {
	uint32_t first;
	const struct call_case *cases;
};

struct program {
	struct arena arena;
	LIST(struct sock_filter) code;
	bool notifying; /* refusals go to a seccomp listener, which counts them for the report */
};

static const struct call_case kill_process[] = { { SECCOMP_RET_KILL_PROCESS } };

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

/* Emits a comparison of an argument's low 32 bits, and returns the index of its jump. */
static size_t emit_test(struct program *p, const struct call_test *test)
{
	size_t offset = offsetof(struct seccomp_data, args) + 8 * (size_t)test->argument +
			(__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0);

	emit(p, BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset, 0, 0);
	if (test->mask != UINT32_MAX)
		emit(p, BPF_ALU | BPF_AND | BPF_K, test->mask, 0, 0);
	return emit(p, BPF_JMP | BPF_JEQ | BPF_K, test->value, 0, 0);
}

/* Returns distance() for a conditional jump, whose offset has only 8 bits. */
static uint8_t short_distance(const struct program *p, size_t from)
{
	if (distance(p, from) > UINT8_MAX)
		abort();
	return (uint8_t)distance(p, from);
}

/* Emits a case's tests and its action.  A test that fails jumps past the action. */
static void emit_case(struct program *p, const struct call_case *c)
{
	size_t jumps[COUNT_OF(c->tests)], count = 0;
	uint32_t action = c->action;

	for (; count < COUNT_OF(jumps) && c->tests[count].how != TEST_NONE; count++)
		jumps[count] = emit_test(p, &c->tests[count]);
	/* The errno stays in the data bits, from which the listener takes its reply. */
	if (p->notifying && !c->quiet && (action & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO)
		action = SECCOMP_RET_USER_NOTIF | (action & SECCOMP_RET_DATA);
	emit(p, BPF_RET | BPF_K, action, 0, 0);

	for (size_t i = 0; i < count; i++) {
		struct sock_filter *jump = &p->code.items[jumps[i]];
		uint8_t *on_failure = c->tests[i].how == TEST_EQUAL ? &jump->jf : &jump->jt;

		*on_failure = short_distance(p, jumps[i]);
	}
}

/* Emits a list of cases.  The last case of a list is the one that has no tests. */
static void emit_cases(struct program *p, const struct call_case *cases)
{
	for (; cases->tests[0].how != TEST_NONE; cases++)
		emit_case(p, cases);
	emit_case(p, cases);
}

/* Emits the ranges from the highest down, so that each needs only a test of its lower bound. */
static void emit_ranges(struct program *p, const struct range *ranges, size_t count)
{
	while (--count) {
		size_t test = emit(p, BPF_JMP | BPF_JGE | BPF_K, ranges[count].first, 0, 0);

		emit_cases(p, ranges[count].cases);
		p->code.items[test].jf = short_distance(p, test);
	}
	emit_cases(p, ranges->cases);
}

static void emit_architecture(struct program *p, uint32_t arch, unsigned variant)
{
	const struct call_case *unlisted = allowlist_find(NULL, variant);
	LIST(struct range) ranges = { 0 };

	/* The last round starts the range of all higher numbers, which are unlisted. */
	for (uint32_t number = 0; number <= CALL_NUMBER_LIMIT; number++) {
		const char *name = call_name_of(&p->arena, arch, (int)number);
		const struct call_case *cases =
			number < CALL_NUMBER_LIMIT ? allowlist_find(name, variant) : unlisted;

		if (!ranges.count || ranges.items[ranges.count - 1].cases != cases)
			*LIST_PUSH(&p->arena, &ranges) = (struct range){ number, cases };
	}
	/*
	 * Calls of the x32 ABI arrive as x86-64 calls with a high bit set, and kill the process.
	 * The number UINT32_MAX has that bit too, but must not kill: a tracer sets it to skip a
	 * call.
	 */
	if (arch == SCMP_ARCH_X86_64) {
		*LIST_PUSH(&p->arena, &ranges) = (struct range){ CALL_X32_BIT, kill_process };
		*LIST_PUSH(&p->arena, &ranges) = (struct range){ UINT32_MAX, unlisted };
	}

	emit(p, BPF_JMP | BPF_JEQ | BPF_K, arch, 1, 0);
	size_t skip = emit(p, BPF_JMP | BPF_JA, 0, 0, 0);
	emit(p, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
	emit_ranges(p, ranges.items, ranges.count);
	p->code.items[skip].k = distance(p, skip);
}

/* Prints one struct filter.  `variant` has FILTER_* bits, and may have ALLOWLIST_NOTIFYING. */
static void print_variant(uint32_t arch, unsigned variant)
{
	struct program p = { .notifying = variant & ALLOWLIST_NOTIFYING };

	emit(&p, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch), 0, 0);
	emit_architecture(&p, arch, variant);
	if (variant & FILTER_32_BIT && arch == SCMP_ARCH_X86_64)
		emit_architecture(&p, SCMP_ARCH_X86, variant);
	emit_cases(&p, kill_process);

	struct filter filter =
		filter_condense(&p.arena, &(struct filter){ p.code.items, (uint16_t)p.code.count });
	printf("\t{ .code = (const struct sock_filter[]){\n");
	for (const struct sock_filter *at = filter.code; at < filter.code + filter.length; at++)
		printf("\t\t{ 0x%02x, %u, %u, 0x%x },\n", at->code, at->jt, at->jf, at->k);
	printf("\t}, .length = %u },\n", filter.length);
	arena_free(&p.arena);
}

static void print_table(const char *name, uint32_t arch, unsigned notifying_bit)
{
	printf("\nconst struct filter %s[FILTER_VARIANTS] = {\n", name);
	for (unsigned variant = 0; variant < FILTER_VARIANTS; variant++)
		print_variant(arch, variant | notifying_bit);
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
