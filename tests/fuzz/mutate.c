/*
 * Most changes to the bytes of JSON end at the parser.  These change one value, member or element
 * instead, and leave some inputs, and all that are not JSON, to libFuzzer.
 */
#include <sys/param.h>
#include <yajl/yajl_gen.h>

#include "fuzz.h"

enum { MAX_TEXT = 200 };

typedef LIST(struct json_node *) nodes;

static void gather(struct json_node *node, nodes *all)
{
	*LIST_PUSH(arena, all) = node;
	for (struct json_node *child = node->child; child; child = child->next)
		gather(child, all);
}

static nodes nodes_of(const uint8_t *data, size_t size)
{
	struct json_document doc;
	nodes all = { 0 };

	if (size && data[0] == '{' && document_of((const char *)data, size, &doc) == 0)
		gather((struct json_node *)doc.root, &all);
	return all;
}

static void put_string(yajl_gen out, const char *text)
{
	yajl_gen_string(out, (const unsigned char *)text, strlen(text));
}

static void put(yajl_gen out, const struct json_node *node)
{
	bool object = node->type == JSON_OBJECT;

	if (object || node->type == JSON_ARRAY) {
		(object ? yajl_gen_map_open : yajl_gen_array_open)(out);
		for (const struct json_node *child = node->child; child; child = child->next) {
			if (object)
				put_string(out, child->key);
			put(out, child);
		}
		(object ? yajl_gen_map_close : yajl_gen_array_close)(out);
	} else if (node->type == JSON_STRING) {
		put_string(out, node->text);
	} else {
		yajl_gen_number(out, node->text ?: "null", strlen(node->text ?: "null"));
	}
}

/* Returns 0 if it does not fit. */
static size_t write_out(const struct json_node *root, uint8_t *data, size_t most)
{
	yajl_gen out = yajl_gen_alloc(NULL);
	const unsigned char *text;
	size_t size = 0;

	put(out, root);
	yajl_gen_get_buf(out, &text, &size);
	size = size > most ? 0 : size;
	memcpy(data, text, size);
	yajl_gen_free(out);
	return size;
}

static const char *mutate_text(const char *text)
{
	char *copy = arena_alloc(arena, 1, MAX_TEXT + 1);
	size_t size = MIN(strlen(text), MAX_TEXT);

	copy[LLVMFuzzerMutate(memcpy(copy, text, size), size, MIN(size + 24, MAX_TEXT))] = '\0';
	return copy;
}

static const char *some_number(void)
{
	if (random_below(2))
		return ONE_OF("0", "1", "-1", "999", "1000", "1e3", "0.5", "2147483648",
			      "4294967295", "9223372036854775807", "18446744073709551615");
	return FORMAT("%llu", (unsigned long long)(random_bits() >> random_below(64)));
}

static void remove_child(struct json_node *parent, const struct json_node *node)
{
	struct json_node **link = &parent->child;

	while (*link != node)
		link = &(*link)->next;
	*link = node->next;
}

static void change(struct json_node *node)
{
	size_t way = node->parent ? random_below(8) : 7;

	if (way == 0) {
		remove_child(node->parent, node);
	} else if (way == 1) {
		node->next = arena_copy(arena, node, sizeof *node);
		node->key = node->key ? mutate_text(node->key) : NULL;
	} else if (node->type == JSON_STRING) {
		node->text = mutate_text(node->text);
	} else if (node->type == JSON_BOOL) {
		node->text = ONE_OF("true", "false");
	} else if (node->type == JSON_NUMBER) {
		node->text = some_number();
	} else if (way == 2) {
		*node = (struct json_node){ node->key, .next = node->next, .type = JSON_NULL };
	}
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
	size_t made = 0;

	random_seed(seed);
	nodes all = random_below(8) ? nodes_of(data, size) : (nodes){ 0 };
	if (all.count) {
		change(all.items[random_below(all.count)]);
		made = write_out(all.items[0], data, most);
	}
	arena_free(arena);
	return made ?: LLVMFuzzerMutate(data, size, most);
}

/* Adds some of what `from` has, at the same place. */
static void graft(struct json_node *into, const struct json_node *from)
{
	for (const struct json_node *item = from->child; item; item = item->next) {
		struct json_node *match = into->child;

		while (match && !text_equal(match->key, item->key))
			match = match->next;
		if (match && match->child && match->type == item->type &&
		    (item->key || random_below(2))) {
			graft(match, item);
		} else if (random_below(2)) {
			if (match && item->key)
				remove_child(into, match);
			struct json_node *copy = arena_copy(arena, item, sizeof *item);
			copy->next = into->child;
			into->child = copy;
		}
	}
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
				 size_t second_size, uint8_t *out, size_t most, unsigned seed)
{
	nodes into = nodes_of(first, first_size), from = nodes_of(second, second_size);
	size_t made;

	random_seed(seed);
	if (into.count && from.count) {
		graft(into.items[0], from.items[0]);
		made = write_out(into.items[0], out, most);
	} else {
		size_t head = random_below(MIN(first_size, most) + 1);
		size_t tail = random_below(MIN(second_size, most - head) + 1);

		memcpy(mempcpy(out, first, head), second + second_size - tail, tail);
		made = head + tail;
	}
	arena_free(arena);
	return made;
}
