/*
 * The filter is run symbolically for each range of architectures and call numbers that it treats
 * alike.  What remains of it for a range, the tests of arguments and the returns, becomes a graph
 * in which equal nodes are shared.  A binary search over the ranges is put in front, and the graph
 * is written out as BPF.
 */
#include "seccomp/condense.h"

#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/param.h>

enum {
	RETURN = BPF_RET | BPF_K,
	LOAD = BPF_LD | BPF_W | BPF_ABS,
	MASK = BPF_ALU | BPF_AND | BPF_K,
	JUMP = BPF_JMP | BPF_JA,
	IF_EQUAL = BPF_JMP | BPF_JEQ | BPF_K,
	IF_ABOVE = BPF_JMP | BPF_JGT | BPF_K,
	IF_AT_LEAST = BPF_JMP | BPF_JGE | BPF_K,
};

enum { MAX_STEPS = 4 << 20 }; /* bounds the time that a complex filter can take */

/* What the accumulator holds.  The first two are numbered as the words of struct seccomp_data. */
enum word { NUMBER, ARCH, ARGUMENT };

/* An instruction with the indexes of its successors, which are always made before it. */
struct node {
	uint32_t k;
	uint16_t code, yes, no;
	uint16_t position; /* in the new program, counted from its end */
};

struct range {
	uint32_t first; /* it ends where the next begins */
	uint16_t node;
};

struct condenser {
	struct arena *arena;
	const struct filter *filter;
	LIST(struct node) nodes;
	struct {
		uint32_t value, last; /* every value in this range has taken the same branches */
	} known[ARGUMENT];
	struct {
		uint32_t walk;
		uint16_t node;
	} * seen; /* by instruction: the node made for an argument test, and in which walk */
	uint32_t walk;
	size_t steps;
};

/* Uses up the step limit, so that all loops end and the original filter is returned. */
static uint16_t give_up(struct condenser *c)
{
	c->steps = MAX_STEPS;
	return 0;
}

/* Returns the index of the node with these contents, adding it if it is new. */
static uint16_t intern(struct condenser *c, uint16_t code, uint32_t k, uint16_t yes, uint16_t no)
{
	size_t i = 0;

	for (const struct node *node = c->nodes.items; i < c->nodes.count; i++, node++)
		if (node->k == k && node->code == code && node->yes == yes && node->no == no)
			break;
	c->steps += i;
	if (i == BPF_MAXINSNS)
		return give_up(c);
	if (i == c->nodes.count)
		*LIST_PUSH(c->arena, &c->nodes) = (struct node){ k, code, yes, no };
	return (uint16_t)i;
}

/* Puts a load or a mask in front of `next`, unless `next` ignores the accumulator. */
static uint16_t prepend_if_used(struct condenser *c, uint16_t code, uint32_t k, uint16_t next)
{
	uint16_t next_code = c->nodes.items[next].code;
	return next_code == RETURN || next_code == LOAD ? next : intern(c, code, k, next, next);
}

/* Evaluates a test of a known word, and shrinks the range of values with the same outcome. */
static bool evaluate_known(struct condenser *c, const struct sock_filter *test, enum word word)
{
	uint32_t value = c->known[word].value, k = test->k;

	if (value <= k)
		c->known[word].last = MIN(c->known[word].last, value < k ? k - 1 : k);
	return test->code == IF_EQUAL ? value == k :
	       test->code == IF_ABOVE ? value > k :
					value >= k;
}

/* Returns the node for the filter from `at` on, given the known call number and architecture. */
static uint16_t specialize(struct condenser *c, size_t at, enum word word)
{
	for (; at < c->filter->length && c->steps++ < MAX_STEPS; at++) {
		const struct sock_filter *op = &c->filter->code[at];
		bool tests =
			op->code == IF_EQUAL || op->code == IF_ABOVE || op->code == IF_AT_LEAST;

		if (op->code == RETURN)
			return intern(c, RETURN, op->k, 0, 0);
		if (op->code == JUMP) {
			at += op->k;
		} else if (op->code == LOAD && (op->k == 4 * NUMBER || op->k == 4 * ARCH)) {
			word = op->k / 4;
		} else if (op->code == LOAD || (op->code == MASK && word == ARGUMENT)) {
			return prepend_if_used(c, op->code, op->k, specialize(c, at + 1, ARGUMENT));
		} else if (!tests) {
			break;
		} else if (word != ARGUMENT) {
			at += evaluate_known(c, op, word) ? op->jt : op->jf;
		} else if (c->seen[at].walk == c->walk) {
			return c->seen[at].node;
		} else {
			uint16_t yes = specialize(c, at + 1 + op->jt, word);
			uint16_t no = specialize(c, at + 1 + op->jf, word);

			c->seen[at].walk = c->walk;
			c->seen[at].node = yes == no ? yes : intern(c, op->code, op->k, yes, no);
			return c->seen[at].node;
		}
	}
	return give_up(c);
}

static uint16_t build_search(struct condenser *c, const struct range *ranges, size_t count)
{
	if (count == 1)
		return ranges->node;

	size_t half = count / 2;
	uint16_t upper = build_search(c, ranges + half, count - half),
		 lower = build_search(c, ranges, half);
	return intern(c, IF_AT_LEAST, ranges[half].first, upper, lower);
}

/* Divides a word's values into ranges that behave alike, and returns a search over them. */
static uint16_t split_into_ranges(struct condenser *c, enum word word)
{
	LIST(struct range) ranges = { 0 };
	uint32_t first = 0;

	do {
		c->known[word].value = first;
		c->known[word].last = UINT32_MAX;
		c->walk++;

		uint16_t node =
			word == ARCH ? split_into_ranges(c, NUMBER) : specialize(c, 0, ARGUMENT);
		if (!ranges.count || ranges.items[ranges.count - 1].node != node)
			*LIST_PUSH(c->arena, &ranges) = (struct range){ first, node };
		first = c->known[word].last + 1; /* wraps to 0 after the last range */
	} while (first && c->steps < MAX_STEPS);
	return prepend_if_used(c, LOAD, 4 * word, build_search(c, ranges.items, ranges.count));
}

/* Jumps go only forwards, so a program is written from its end. */
struct writer {
	struct sock_filter *end;
	size_t length;
};

static uint16_t prepend(struct writer *w, struct sock_filter op)
{
	*(w->end - ++w->length) = op;
	return (uint16_t)w->length;
}

/*
 * Returns the jump offset from the next instruction to `target`.  If that exceeds `reach`, first
 * writes a trampoline: a copy of the target if it is a return, or else a long jump to it.
 */
static uint8_t jump_offset(struct writer *w, struct node *target, size_t reach)
{
	uint32_t distance = (uint32_t)(w->length - target->position);

	if (distance <= reach)
		return (uint8_t)distance;
	target->position = prepend(w, target->code == RETURN ?
					      (struct sock_filter)BPF_STMT(RETURN, target->k) :
					      (struct sock_filter)BPF_STMT(JUMP, distance));
	return 0;
}

static void write_node(struct writer *w, struct node *nodes, struct node *node)
{
	struct sock_filter op = BPF_STMT(node->code, node->k);

	if (BPF_CLASS(op.code) == BPF_JMP) {
		/* leave room for a trampoline to `no` */
		jump_offset(w, &nodes[node->yes], UINT8_MAX - 1);
		op.jf = jump_offset(w, &nodes[node->no], UINT8_MAX);
		op.jt = jump_offset(w, &nodes[node->yes], UINT8_MAX);
	} else if (op.code != RETURN) {
		jump_offset(w, &nodes[node->yes], 0);
	}
	node->position = prepend(w, op);
}

struct filter filter_condense(struct arena *arena, const struct filter *filter)
{
	struct condenser c = { arena, filter };

	/* The first instruction must be a load: no node represents the initial accumulator. */
	if (!filter->length || filter->code[0].code != LOAD)
		return *filter;
	c.seen = arena_alloc(arena, filter->length, sizeof *c.seen);
	intern(&c, RETURN, SECCOMP_RET_KILL_PROCESS, 0, 0); /* what give_up() returns */
	uint16_t root = split_into_ranges(&c, ARCH);
	if (c.steps >= MAX_STEPS)
		return *filter;

	/* A node takes three instructions at most. */
	size_t room = 3 * ((size_t)root + 1);
	struct sock_filter *code = arena_alloc(arena, room, sizeof *code);
	struct writer w = { code + room };
	for (size_t i = 0; i <= root; i++)
		write_node(&w, c.nodes.items, &c.nodes.items[i]);
	if (w.length >= filter->length)
		return *filter;
	return (struct filter){ w.end - w.length, (uint16_t)w.length, filter->flags };
}
