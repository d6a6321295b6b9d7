/* A target defines fuzz_one(), and may use all of the unit tests' fixtures. */
#pragma once

#include "tests/unit/fixture.h"

/* `data` has no NUL after it.  The arena is emptied afterwards. */
void fuzz_one(const char *data, size_t size);

/* Fails unless the text is one line of JSON in UTF-8.  Returns its value. */
const struct json_node *fuzz_expect_json(const char *text);

/* libFuzzer's side. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
				 size_t second_size, uint8_t *out, size_t most, unsigned seed);
