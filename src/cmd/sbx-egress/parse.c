#include "cmd/sbx-egress/parse.h"

#include <string.h>

void parse(const struct parse_request *request, size_t size, struct parse_reply *reply)
{
	memset(reply, 0, sizeof *reply);
	if (request->kind == PARSE_QUERY)
		parse_dns_query(request->bytes, size, reply);
	else if (request->kind == PARSE_ANSWER)
		parse_answer(request, size, reply);
	else if (size)
		parse_tcp(request, size, reply);
}
