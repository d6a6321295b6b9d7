#include "pool/expected.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/text.h"

/* Overwrites a string in JSON text with "" and spaces. */
static void empty_string(char *text, const struct json_node *node)
{
	memset(text + node->offset, ' ', node->end - node->offset);
	text[node->offset] = text[node->offset + 1] = '"';
}

char *expected_extract(const struct request *request, char *line, size_t *size)
{
	size_t table = (request->cases.count + 1) * sizeof(size_t);
	bool any = false;

	*size = table;
	LIST_EACH(test, request->cases) {
		any |= test->expected_node != NULL;
		*size += test->expected.size;
	}
	if (!any)
		return NULL;

	size_t *offsets = malloc(*size);
	char *file = (char *)offsets;
	if (!file)
		abort();
	/* The offsets of nodes do not count a byte order mark. */
	line += text_mark_length(line, strnlen(line, 3));
	*offsets = table;
	LIST_EACH(test, request->cases) {
		memcpy(file + *offsets, test->expected.data, test->expected.size);
		offsets[1] = offsets[0] + test->expected.size;
		offsets++;
		if (test->expected_node)
			empty_string(line, test->expected_node);
	}
	return file;
}

int expected_check(int fd, size_t index, enum compare how, struct bytes output, struct error *err)
{
	struct stat st;
	void *file = fstat(fd, &st) < 0 ?
			     MAP_FAILED :
			     mmap(NULL, (size_t)st.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (file == MAP_FAILED)
		return error_sys(err, "read the expected output");

	const size_t *offsets = (const size_t *)file + index;
	struct bytes expected = { (const char *)file + offsets[0], offsets[1] - offsets[0] };
	bool same = expected_matches(how, output, expected);
	munmap(file, (size_t)st.st_size);
	return same;
}

static bool is_space(char byte)
{
	return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static struct bytes trim_end(struct bytes text)
{
	while (text.size && is_space(text.data[text.size - 1]))
		text.size--;
	return text;
}

/* Removes the first line or token from `text`, and returns it without trailing white space. */
static struct bytes take_part(enum compare how, struct bytes *text)
{
	const char *start = text->data, *end = start + text->size, *at;

	if (how == COMPARE_LINES) {
		at = memchr(start, '\n', text->size) ?: end;
	} else {
		while (start < end && is_space(*start))
			start++;
		for (at = start; at < end && !is_space(*at);)
			at++;
	}
	text->data = at < end ? at + 1 : end;
	text->size = (size_t)(end - text->data);
	return trim_end((struct bytes){ start, (size_t)(at - start) });
}

static bool are_equal(struct bytes a, struct bytes b)
{
	return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

bool expected_matches(enum compare how, struct bytes a, struct bytes b)
{
	if (how == COMPARE_EXACT)
		return are_equal(a, b);

	a = trim_end(a);
	b = trim_end(b);
	while (a.size && b.size)
		if (!are_equal(take_part(how, &a), take_part(how, &b)))
			return false;
	return a.size == b.size;
}
