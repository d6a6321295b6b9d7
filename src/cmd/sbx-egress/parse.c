/* The way in, and DNS queries. */
#include "cmd/sbx-egress/parse.h"

#include <ctype.h>
#include <resolv.h>
#include <string.h>

bool parse_set_host(struct parse_reply *reply, const char *text, size_t length)
{
	length -= length > 1 && text[length - 1] == '.';
	if (!length || length >= sizeof reply->host || memchr(text, '\0', length))
		return false;
	for (size_t i = 0; i < length; i++)
		reply->host[i] = (char)tolower((unsigned char)text[i]);
	reply->host[length] = '\0';
	return true;
}

void parse_query(const uint8_t *bytes, size_t size, struct parse_reply *reply)
{
	ns_msg message;
	ns_rr question;

	if (ns_initparse(bytes, (int)size, &message) < 0 || ns_msg_getflag(message, ns_f_qr) ||
	    ns_msg_getflag(message, ns_f_opcode) != ns_o_query ||
	    ns_msg_count(message, ns_s_qd) != 1 || ns_parserr(&message, ns_s_qd, 0, &question) < 0)
		return;
	int length = dn_comp(question.name, reply->echo + NS_HFIXEDSZ, NS_MAXCDNAME, NULL, NULL);
	if (length < 0)
		return;

	HEADER header = { .id = htons(ns_msg_id(message)),
			  .qr = 1,
			  .rd = !!ns_msg_getflag(message, ns_f_rd),
			  .ra = 1,
			  .qdcount = htons(1) };
	uint16_t kind[] = { htons(question.type), htons(question.rr_class) };
	memcpy(reply->echo, &header, NS_HFIXEDSZ);
	memcpy(reply->echo + NS_HFIXEDSZ + length, kind, sizeof kind);
	reply->size = (uint32_t)(NS_HFIXEDSZ + length + NS_QFIXEDSZ);
	reply->wants_address = question.type == ns_t_a && question.rr_class == ns_c_in;

	/* Only escapes make it longer, and a name with any is refused. */
	if (!parse_set_host(reply, question.name, strlen(question.name)))
		parse_set_host(reply, "?", 1);
	reply->outcome = PARSED_ALL;
}

void parse(const struct parse_request *request, size_t size, struct parse_reply *reply)
{
	memset(reply, 0, sizeof *reply);
	if (request->job == PARSE_QUERY)
		parse_query(request->bytes, size, reply);
	else if (size)
		parse_stream(request, size, reply);
}
