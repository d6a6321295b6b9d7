/* Parses a DNS query, and prepares the start of its response. */
#include <resolv.h>
#include <string.h>

#include "cmd/sbx-egress/parse.h"

void parse_dns_query(const uint8_t *bytes, size_t size, struct parse_reply *reply)
{
	ns_msg message;
	ns_rr question;

	/* Accept only a standard query, not a response, with exactly one question. */
	if (ns_initparse(bytes, (int)size, &message) < 0 || ns_msg_getflag(message, ns_f_qr) ||
	    ns_msg_getflag(message, ns_f_opcode) != ns_o_query ||
	    ns_msg_count(message, ns_s_qd) != 1 || ns_parserr(&message, ns_s_qd, 0, &question) < 0)
		return;
	int length =
		dn_comp(question.name, reply->response + NS_HFIXEDSZ, NS_MAXCDNAME, NULL, NULL);
	if (length < 0)
		return;

	HEADER header = { .id = htons(ns_msg_id(message)),
			  .qr = 1,
			  .rd = ns_msg_getflag(message, ns_f_rd) != 0,
			  .ra = 1,
			  .qdcount = htons(1) };
	uint16_t type_and_class[] = { htons(question.type), htons(question.rr_class) };
	memcpy(reply->response, &header, NS_HFIXEDSZ);
	memcpy(reply->response + NS_HFIXEDSZ + length, type_and_class, sizeof type_and_class);
	reply->size = (uint32_t)(NS_HFIXEDSZ + length + NS_QFIXEDSZ);
	reply->wants_address = question.type == ns_t_a && question.rr_class == ns_c_in;

	/* Only escapes can make the name too long.  No rule allows those, nor the name "?". */
	if (!parse_set_host(reply, question.name, strlen(question.name)))
		parse_set_host(reply, "?", 1);
	reply->outcome = PARSED_ALL;
}
