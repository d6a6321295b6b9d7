/* A workspace's calls, and the network rules that a client of `serve` can get. */
#include <sys/socket.h>

#include "base/cleanup.h"
#include "egress/decide.h"
#include "unit.h"
#include "workspace/narrow.h"

/* Sends bytes as a new connection's, and reads them as a call. */
static int receive_bytes(const void *bytes, size_t size, struct call *call)
{
	int ends[2];

	MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	MUST(file_write_all(ends[1], bytes, size));
	close(ends[1]);
	return call_receive(call, ends[0], err);
}

static struct file_text framed(const char *json)
{
	struct frame_header header = frame_header(MESSAGE_WORKSPACE_CALL, 0, strlen(json));
	char *bytes = arena_alloc(arena, 1, sizeof header + header.size);

	memcpy(mempcpy(bytes, &header, sizeof header), json, header.size);
	return (struct file_text){ bytes, sizeof header + header.size };
}

TEST(a_damaged_call_is_refused_or_survives_being_handed_on)
{
	const char *json = requote("{'op': 'exec', 'args': ['sh', '\xff'], 'timeout_ms': 1500, "
				   "'terminal': {'rows': 24}, 'labels': {'a': 'b'}, 'mode': 0}");
	int accepted = 0;

	for (int round = 0; round < 2000; round++) {
		struct file_text frame = framed(json);
		AUTO_CALL struct call call = { CALL_INIT }, again = { CALL_INIT };

		frame.data[random_below(frame.size)] = PICK("0159-\"{}[],: x");
		if (receive_bytes(frame.data,
				  random_below(8) ? frame.size : random_below(frame.size),
				  &call) < 0) {
			CHECK(*err->text, "no message");
			continue;
		}
		const char *text =
			schema_to_text(arena, &call_args_schema, &call.args, JSON_COMPACT);
		frame = framed(text);
		MUST(receive_bytes(frame.data, frame.size, &again));
		assert_string_equal(
			text, schema_to_text(arena, &call_args_schema, &again.args, JSON_COMPACT));
		accepted++;
	}
	CHECK(accepted > 100, "only %d calls were valid", accepted);
}

static string_list some_rules(size_t most, bool names_only)
{
	string_list rules = { 0 };

	for (size_t count = random_below(most + 1); count; count--) {
		const char *where =
			names_only || random_below(2) ?
				ONE_OF("a.org", "*.a.org", "b.a.org", "*.b.a.org", "c.b.a.org") :
				ONE_OF("public", "10.0.0.0/8", "10.1.0.0/16", "10.1.2.3",
				       "8.8.8.8");

		*LIST_PUSH(arena, &rules) =
			FORMAT("%s%s", where, ONE_OF("", "", ":443", ":22", ":80-443"));
	}
	return rules;
}

/* Returns 0 if the rules refuse a connection, 1 if they allow only reading, and otherwise 2. */
static int access_to(const struct egress_rules *rules, const char *host, uint16_t port)
{
	struct service service = { IPPROTO_TCP, port };
	struct prefix address;
	bool listed;

	if (prefix_parse(host, &address) ?
		    egress_decide_address(rules, &address.first, false /* own */, service,
					  &listed) :
		    egress_decide_name(rules, host, service, &listed))
		return 0;
	return egress_decide_brokering(rules, host, port).read_only ? 1 : 2;
}

TEST(a_client_never_gets_more_of_the_network_than_the_operator_gave)
{
	static const char *const hosts[] = { "a.org",    "b.a.org",   "c.b.a.org",
					     "x.a.org",  "x.b.a.org", "else.com",
					     "10.1.2.3", "10.9.9.9",  "8.8.8.8" };
	static const uint16_t ports[] = { 22, 80, 100, 443 };
	int granted = 0;

	for (int round = 0; round < 6000; round++) {
		struct egress given = { some_rules(4, false), some_rules(1, false),
					some_rules(2, true) };
		struct sandbox_options options = { .allow = given.allow,
						   .deny = given.deny,
						   .allow_read = given.allow_read };
		struct file_text frame = framed(requote("{'op': 'start', 'allow': []}"));
		AUTO_CALL struct call call = { CALL_INIT };
		struct egress_rules most, got;

		MUST(receive_bytes(frame.data, frame.size, &call));
		string_list asked = call.args.allow = some_rules(2, false);
		call.args.allow_read = some_rules(1, true);
		if (egress_compile(arena, &given, &most, err) < 0 ||
		    narrow_network(&options, &(struct egress){ 0 }, &call, err) < 0)
			continue;

		struct egress narrowed = { call.args.allow, call.args.deny, call.args.allow_read };
		if (egress_compile(arena, &narrowed, &got, err) < 0)
			continue;
		granted += asked.count > 0;
		ARRAY_EACH(host, hosts)
			ARRAY_EACH(port, ports)
				CHECK(access_to(&got, *host, *port) <=
					      access_to(&most, *host, *port),
				      "%s:%u with %s, from %s", *host, *port,
				      egress_text(arena, &narrowed), egress_text(arena, &given));
	}
	CHECK(granted > 100, "only %d requests were granted", granted);
}
