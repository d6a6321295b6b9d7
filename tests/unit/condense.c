/* A condensed filter against the one that it was made from. */
#include "seccomp/condense.h"
#include "bpf.h"
#include "seccomp/notify.h"

enum { LOAD = BPF_LD | BPF_W | BPF_ABS, RETURN = BPF_RET | BPF_K };

/* Few enough to meet each other, and at the ends of the range too. */
static uint32_t random_word(size_t spread)
{
	uint32_t near = (uint32_t)random_below(spread);
	return random_below(8) ? near : UINT32_MAX - near % 3;
}

static struct sock_filter random_instruction(size_t left, size_t spread)
{
	static const uint16_t tests[] = { BPF_JEQ, BPF_JEQ, BPF_JGT, BPF_JGE };
	static const uint32_t words[] = { 0, 0, 0, 4, 16, 20, 24 };
	size_t kind = random_below(40), reach = left < 256 ? left : random_below(4) ? 6 : 256;

	if (!left || kind < 3)
		return (struct sock_filter)BPF_STMT(RETURN, ERRNO(random_below(spread)));
	if (kind < 9)
		return (struct sock_filter)BPF_STMT(LOAD, PICK(words));
	if (kind < 10)
		return (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, random_below(reach));
	return (struct sock_filter)BPF_JUMP(BPF_JMP | PICK(tests) | BPF_K, random_word(spread),
					    random_below(reach), random_below(reach));
}

static struct filter random_filter(size_t length, size_t spread)
{
	struct sock_filter *code = arena_alloc(arena, length, sizeof *code);

	code[0] = (struct sock_filter)BPF_STMT(LOAD, 0);
	for (size_t i = 1; i < length; i++) {
		code[i] = random_instruction(length - i - 1, spread);
		if (code[i - 1].code == LOAD && code[i - 1].k >= 16 && i + 1 < length &&
		    !random_below(3))
			code[i] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_AND | BPF_K,
							       random_word(spread));
	}
	return (struct filter){ code, (uint16_t)length };
}

static void compare(const struct filter *before, const struct filter *after,
		    const struct seccomp_data *call)
{
	CHECK(bpf_run(before, call) == bpf_run(after, call), "call %d of architecture %u differs",
	      call->nr, call->arch);
}

TEST(condense_keeps_the_answers_of_random_filters)
{
	size_t rewritten = 0;

	for (int round = 0; round < 400; round++) {
		size_t spread = 2 + random_below(40);
		struct filter before =
			random_filter(2 + random_below(round % 8 ? 60 : 900), spread);
		struct filter after = filter_condense(arena, &before);

		rewritten += after.length < before.length;
		assert_true(after.length <= before.length);
		for (int i = 0; i < 500; i++) {
			struct seccomp_data call = { (int)random_word(spread),
						     random_word(spread) };

			call.args[0] = (uint64_t)random_word(spread) << 32 | random_word(spread);
			call.args[1] = random_word(spread);
			compare(&before, &after, &call);
		}
	}
	assert_true(rewritten > 200);
}

TEST(condense_reaches_branches_that_are_too_far_for_one_jump)
{
	enum { CALLS = 600, BLOCK = 6 };
	LIST(struct sock_filter) code = { 0 };

	/* Each pair of calls has a test of its own, but for those that share one far away. */
	for (uint32_t call = 0; call < CALLS; call++) {
		const struct sock_filter block[BLOCK] = {
			BPF_STMT(LOAD, 0),
			BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, BLOCK - 2),
			BPF_STMT(LOAD, 16),
			BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call / 2 % 290, 0, 1),
			BPF_STMT(RETURN, ALLOW),
			BPF_STMT(BPF_JMP | BPF_JA, 0),
		};
		ARRAY_EACH(op, block)
			*LIST_PUSH(arena, &code) = *op;
	}
	*LIST_PUSH(arena, &code) = (struct sock_filter)BPF_STMT(RETURN, KILL);

	struct filter before = { code.items, (uint16_t)code.count };
	struct filter after = filter_condense(arena, &before);
	assert_in_range(after.length, 3 * UINT8_MAX, before.length / 2);
	for (int call = 0; call <= CALLS; call++)
		for (uint64_t off = 0; off < 2; off++)
			compare(&before, &after,
				&(struct seccomp_data){ call, .args = { call / 2 % 290 + off } });
}

TEST(condense_leaves_alone_what_it_cannot_follow)
{
	const struct sock_filter code[] = {
		BPF_STMT(LOAD, 0),       BPF_STMT(LOAD, 0),
		BPF_STMT(LOAD, 0),       BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 1, 0, 1),
		BPF_STMT(RETURN, ALLOW), BPF_STMT(RETURN, ALLOW),
	};

	assert_ptr_equal(filter_condense(arena, &(struct filter){ code, COUNT_OF(code) }).code,
			 code);
}

TEST(condense_keeps_the_allow_list_short)
{
	assert_in_range(filter_notifying[0].length, 1, 200);
}
