/* Parses a DNS query, and prepares the start of its response. */
#include <resolv.h>
#include <string.h>

#include "cmd/sbx-egress/parse.h"

/* Reads the query's OPT record (RFC 6891), if it has one.  Returns a DNS response code. */
static int parse_options(ns_msg *message, struct parse_reply *reply)
{
	int rcode = ns_r_noerror;
	ns_rr record;

	for (int i = 0; i < ns_msg_count(*message, ns_s_ar); i++) {
		if (ns_parserr(message, ns_s_ar, i, &record) < 0)
			return ns_r_formerr;
		if (record.type != ns_t_opt)
			continue;
		if (reply->has_options)
			return ns_r_formerr;
		reply->has_options = true;
		/* The second byte of the record's TTL is the version of EDNS. */
		if (record.ttl >> 16 & 0xff)
			rcode = ns_r_badvers;
	}
	return rcode;
}

/* Copies the question to the response.  Returns a DNS response code. */
static int parse_question(ns_msg *message, struct parse_reply *reply)
{
	ns_rr question;

	/* RFC 9619 allows no more than one question. */
	if (ns_msg_count(*message, ns_s_qd) != 1 || ns_parserr(message, ns_s_qd, 0, &question) < 0)
		return ns_r_formerr;
	int length =
		dn_comp(question.name, reply->response + NS_HFIXEDSZ, NS_MAXCDNAME, NULL, NULL);
	if (length < 0)
		return ns_r_formerr;

	uint16_t type_and_class[] = { htons(question.type), htons(question.rr_class) };
	memcpy(reply->response + NS_HFIXEDSZ + length, type_and_class, sizeof type_and_class);
	reply->size += (uint32_t)(length + NS_QFIXEDSZ);
	reply->wants_address = question.type == ns_t_a && question.rr_class == ns_c_in;

	/* Only escapes can make the name too long.  No rule allows those, nor the name "?". */
	if (!parse_set_host(reply, question.name, strlen(question.name)))
		parse_set_host(reply, "?", 1);
	return ns_r_noerror;
}

static int parse_message(const uint8_t *bytes, size_t size, struct parse_reply *reply)
{
	ns_msg message;

	if (ns_initparse(bytes, (int)size, &message) < 0)
		return ns_r_formerr;
	int options = parse_options(&message, reply);
	if (ns_msg_getflag(message, ns_f_opcode) != ns_o_query)
		return ns_r_notimpl;
	return parse_question(&message, reply) ?: options;
}

void parse_dns_query(const uint8_t *bytes, size_t size, struct parse_reply *reply)
{
	HEADER query;

	if (size < NS_HFIXEDSZ)
		return;
	memcpy(&query, bytes, NS_HFIXEDSZ);
	if (query.qr)
		return;

	reply->size = NS_HFIXEDSZ;
	reply->rcode = (uint8_t)parse_message(bytes, size, reply);
	HEADER header = { .id = query.id,
			  .qr = 1,
			  .opcode = query.opcode,
			  .rd = query.rd,
			  .ra = 1,
			  .qdcount = htons(reply->size > NS_HFIXEDSZ) };
	memcpy(reply->response, &header, NS_HFIXEDSZ);
	reply->outcome = PARSED_ALL;
}
