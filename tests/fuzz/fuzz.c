#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>

void unit_fail(const char *file, int line, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	fprintf(stderr, "%s:%d: %s\n", file, line,
		text_printable(arena, arena_vprintf(arena, fmt, args)));
	va_end(args);
	abort();
}

__attribute__((destructor)) static void leave_nothing(void)
{
	scratch_remove();
}

const struct json_node *fuzz_expect_json(const char *text)
{
	size_t size = strlen(text);
	struct json_document doc;

	CHECK(strchr(text, '\n') == text + size - 1, "not one line: %s", text);
	CHECK(document_of(text, size, &doc) == 0, "%s: %s", err->text, text);
	CHECK(text_equal(text_valid(arena, text, &size), text), "not UTF-8: %s", text);
	return doc.root;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	*err = (struct error){ 0 };
	fuzz_one((const char *)data, size);
	arena_free(arena);
	return 0;
}
