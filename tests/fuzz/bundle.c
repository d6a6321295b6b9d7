/* config.json, process files and resources files, from their text to their plans. */
#include "fuzz.h"
#include "tests/unit/scenario.h"

void fuzz_one(const char *data, size_t size)
{
	CHECK(scenario_play(data, size) != SCENARIO_UNREAD || *err->text, "refused in silence");
}
