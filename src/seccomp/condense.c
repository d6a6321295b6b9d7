#include "seccomp/condense.h"

#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/param.h>

enum {
	RETURN = BPF_RET | BPF_K,
	LOAD = BPF_LD | BPF_W | BPF_ABS,
	MASK = BPF_ALU | BPF_AND | BPF_K,
	GO = BPF_JMP | BPF_JA,
	IF_EQUAL = BPF_JMP | BPF_JEQ | BPF_K,
	IF_ABOVE = BPF_JMP | BPF_JGT | BPF_K,
	IF_FROM = BPF_JMP | BPF_JGE | BPF_K,
};

enum { MAX_STEPS = 4 << 20 };

/* What the accumulator holds.  The first two are numbered as the words of struct seccomp_data. */
enum word { NUMBER, ARCH, ARGUMENT };

/* An instruction with the indexes of its successors, which are always made before it. */
struct node {
	uint32_t k;
	uint16_t code, yes, no;
	uint16_t place; /* in the new program, counted from its end */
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
		uint32_t value, last; /* all from `value` to `last` have gone the same way */
	} known[ARGUMENT];
	struct {
		uint32_t walk;
		uint16_t node;
	} * seen; /* for each test of an argument */
	uint32_t walk;
	size_t steps;
};

/* Past the limit, all work ends at once and its result is dropped. */
static uint16_t give_up(struct condenser *c)
{
	c->steps = MAX_STEPS;
	return 0;
}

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

/* A load or a mask, unless what follows has no use for it. */
static uint16_t precede(struct condenser *c, uint16_t code, uint32_t k, uint16_t next)
{
	uint16_t user = c->nodes.items[next].code;
	return user == RETURN || user == LOAD ? next : intern(c, code, k, next, next);
}

static bool decide(struct condenser *c, const struct sock_filter *test, enum word word)
{
	uint32_t value = c->known[word].value, k = test->k;

	if (value <= k)
		c->known[word].last = MIN(c->known[word].last, value < k ? k - 1 : k);
	return test->code == IF_EQUAL ? value == k :
	       test->code == IF_ABOVE ? value > k :
					value >= k;
}

/* What is left of the filter from `at` on, once the call's number and architecture are known. */
static uint16_t follow(struct condenser *c, size_t at, enum word word)
{
	for (; at < c->filter->length && c->steps++ < MAX_STEPS; at++) {
		const struct sock_filter *op = &c->filter->code[at];
		bool tests = op->code == IF_EQUAL || op->code == IF_ABOVE || op->code == IF_FROM;

		if (op->code == RETURN)
			return intern(c, RETURN, op->k, 0, 0);
		if (op->code == GO) {
			at += op->k;
		} else if (op->code == LOAD && (op->k == 4 * NUMBER || op->k == 4 * ARCH)) {
			word = op->k / 4;
		} else if (op->code == LOAD || (op->code == MASK && word == ARGUMENT)) {
			return precede(c, op->code, op->k, follow(c, at + 1, ARGUMENT));
		} else if (!tests) {
			break;
		} else if (word != ARGUMENT) {
			at += decide(c, op, word) ? op->jt : op->jf;
		} else if (c->seen[at].walk == c->walk) {
			return c->seen[at].node;
		} else {
			uint16_t yes = follow(c, at + 1 + op->jt, word);
			uint16_t no = follow(c, at + 1 + op->jf, word);

			c->seen[at].walk = c->walk;
			c->seen[at].node = yes == no ? yes : intern(c, op->code, op->k, yes, no);
			return c->seen[at].node;
		}
	}
	return give_up(c);
}

static uint16_t search(struct condenser *c, const struct range *ranges, size_t count)
{
	if (count == 1)
		return ranges->node;

	size_t half = count / 2;
	uint16_t upper = search(c, ranges + half, count - half), lower = search(c, ranges, half);
	return intern(c, IF_FROM, ranges[half].first, upper, lower);
}

/* Tries every value of a word, but for those that go the same way as the one before. */
static uint16_t split(struct condenser *c, enum word word)
{
	LIST(struct range) ranges = { 0 };
	uint32_t first = 0;

	do {
		c->known[word].value = first;
		c->known[word].last = UINT32_MAX;
		c->walk++;

		uint16_t node = word == ARCH ? split(c, NUMBER) : follow(c, 0, ARGUMENT);
		if (!ranges.count || ranges.items[ranges.count - 1].node != node)
			*LIST_PUSH(c->arena, &ranges) = (struct range){ first, node };
		first = c->known[word].last + 1;
	} while (first && c->steps < MAX_STEPS);
	return precede(c, LOAD, 4 * word, search(c, ranges.items, ranges.count));
}

/* Jumps go only forwards, so a program is written from its end. */
struct writer {
	struct sock_filter *end;
	size_t length;
};

static uint16_t put(struct writer *w, struct sock_filter op)
{
	*(w->end - ++w->length) = op;
	return (uint16_t)w->length;
}

/* How far the next instruction is from `target`, or from a stand-in if that is out of reach. */
static uint8_t approach(struct writer *w, struct node *target, size_t reach)
{
	uint32_t distance = (uint32_t)(w->length - target->place);

	if (distance <= reach)
		return (uint8_t)distance;
	target->place =
		put(w, target->code == RETURN ? (struct sock_filter)BPF_STMT(RETURN, target->k) :
						(struct sock_filter)BPF_STMT(GO, distance));
	return 0;
}

static void write_node(struct writer *w, struct node *nodes, struct node *node)
{
	struct sock_filter op = BPF_STMT(node->code, node->k);

	if (BPF_CLASS(op.code) == BPF_JMP) {
		approach(w, &nodes[node->yes], UINT8_MAX - 1); /* the other may need a stand-in */
		op.jf = approach(w, &nodes[node->no], UINT8_MAX);
		op.jt = approach(w, &nodes[node->yes], UINT8_MAX);
	} else if (op.code != RETURN) {
		approach(w, &nodes[node->yes], 0);
	}
	node->place = put(w, op);
}

struct filter filter_condense(struct arena *arena, const struct filter *filter)
{
	struct condenser c = { arena, filter };

	/* The accumulator starts at 0, which no node stands for. */
	if (!filter->length || filter->code[0].code != LOAD)
		return *filter;
	c.seen = arena_alloc(arena, filter->length, sizeof *c.seen);
	intern(&c, RETURN, SECCOMP_RET_KILL_PROCESS, 0, 0); /* what give_up() returns */
	uint16_t root = split(&c, ARCH);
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
