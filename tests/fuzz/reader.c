/*
 * Fuzzes the gateway's parsers.  The first byte of the input picks the enum parse_kind, and the
 * second is the size of the pieces in which a connection's bytes arrive.
 */
#include <assert.h>
#include <string.h>
#include <sys/param.h>

#include "cmd/sbx-egress/parse.h"
#include "fuzz.h"

void fuzz_one(const char *input, size_t size)
{
	const uint8_t *data = (const uint8_t *)input;
	static bool prepared;
	static struct parse_request request;
	struct parse_reply reply;

	if (size < 2 || size - 2 > PARSE_MAX_BYTES)
		return;
	prepared = prepared || parse_prepare();
	assert(prepared);
	request.kind = data[0] % (PARSE_ANSWER + 1);
	request.state = (struct parse_state){ 0 };
	size_t piece = data[1] && request.kind != PARSE_QUERY ? data[1] : size, arrived = 0;
	data += 2;

	for (size -= 2; size;) {
		arrived = MIN(arrived + piece, size);
		memcpy(request.bytes, data, arrived);
		parse(&request, arrived, &reply);

		assert(memchr(reply.host, '\0', sizeof reply.host));
		if (request.kind == PARSE_QUERY && reply.outcome == PARSED_ALL)
			assert(reply.size >= NS_HFIXEDSZ && reply.size <= sizeof reply.response);
		if ((reply.outcome == PARSED_INCOMPLETE || reply.outcome == PARSED_UNDECIDED) &&
		    arrived < size)
			continue;
		if (reply.outcome != PARSED_PART)
			break;
		assert(reply.size > 0 && reply.size <= arrived);
		request.state = reply.state;
		size_t used = MIN(reply.size + reply.unseen, size);
		data += used;
		size -= used;
		arrived -= MIN(used, arrived);
	}
}
