/* Network rules: how they are read, and what they allow. */
#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#include "egress/decide.h"
#include "protocol/gateway.h"
#include "protocol/result.h"
#include "unit.h"

/* Rules are separated by blanks, and those that begin with "!" deny. */
static struct egress_rules compile(const char *list)
{
	struct egress egress = { 0 };
	struct egress_rules rules;
	char *rest = FORMAT("%s", list);

	for (const char *word; (word = strtok_r(rest, " ", &rest));)
		if (*word == '!')
			*LIST_PUSH(arena, &egress.deny) = word + 1;
		else
			*LIST_PUSH(arena, &egress.allow) = word;
	MUST(egress_compile(arena, &egress, &rules, err));
	return rules;
}

static struct address address_of(const char *text)
{
	struct in6_addr raw;
	int family = strchr(text, ':') ? AF_INET6 : AF_INET;

	CHECK(inet_pton(family, text, &raw) == 1, "%s is not an address", text);
	return address_from(family, &raw);
}

/* A negative port is UDP, and 0 a lookup. */
static enum decision ask(const struct egress_rules *rules, const char *host, int port)
{
	struct service service = { port < 0 ? IPPROTO_UDP :
				   port     ? IPPROTO_TCP :
					      0,
				   (uint16_t)abs(port) };
	bool listed;

	if (!isdigit((unsigned char)*host) && !strchr(host, ':'))
		return egress_decide_name(rules, host, service, &listed);
	struct address address = address_of(host);
	return egress_decide_address(rules, &address, false, service, &listed);
}

TEST(egress_rules_allow_what_they_name)
{
	static const struct {
		const char *rules, *host;
		int port;
		enum decision decision;
	} rows[] = {
		{ "a.test", "a.test", 443, DECISION_ALLOWED },
		{ "a.test", "a.test", 0, DECISION_ALLOWED },
		{ "a.test", "a.test", 22, DECISION_PORT },
		{ "a.test", "a.test", -443, DECISION_PORT },
		{ "a.test", "b.a.test", 0, DECISION_UNLISTED },
		{ "a.test:22", "a.test", 443, DECISION_PORT },
		{ "\tA.Test.:22/TCP\r\n", "a.test", 22, DECISION_ALLOWED },
		{ "a.test:22,8000-8099", "a.test", 8099, DECISION_ALLOWED },
		{ "a.test:22,8000-8099", "a.test", 8100, DECISION_PORT },
		{ "a.test:*", "a.test", 65535, DECISION_ALLOWED },
		{ "a.test:123/udp", "a.test", -123, DECISION_ALLOWED },
		{ "a.test:123/udp", "a.test", 123, DECISION_PORT },
		{ "*.a.test", "c.b.a.test", 80, DECISION_ALLOWED },
		{ "*.a.test", "a.test", 80, DECISION_UNLISTED },
		{ "*.a.test", "ba.test", 80, DECISION_UNLISTED },
		{ "*.a.test", "b\\.a.test", 80, DECISION_UNLISTED },
		{ "*.a.test !b.a.test", "b.a.test", 0, DECISION_DENIED },
		{ "*.a.test !b.a.test:80", "b.a.test", 0, DECISION_ALLOWED },
		{ "*.a.test !b.a.test:80", "b.a.test", 80, DECISION_DENIED },
		{ "192.0.2.1", "192.0.2.1", 5432, DECISION_ALLOWED },
		{ "192.0.2.1", "192.0.2.1", -5432, DECISION_PORT },
		{ "192.0.2.0/25:5432", "192.0.2.127", 5432, DECISION_ALLOWED },
		{ "192.0.2.0/25:5432", "192.0.2.128", 5432, DECISION_UNLISTED },
		{ "192.0.2.0/24", "::ffff:192.0.2.1", 80, DECISION_ALLOWED },
		{ "192.0.2.1:7/udp !192.0.2.0/24", "192.0.2.1", -7, DECISION_DENIED },
		{ "::/0", "192.0.2.1", 80, DECISION_UNLISTED },
		{ "0.0.0.0/0", "2001:db8::1", 80, DECISION_UNLISTED },
		{ "2001:db8::1:80", "2001:db8::1", 80, DECISION_UNLISTED },
		{ "[2001:db8::1]:80", "2001:db8::1", 80, DECISION_ALLOWED },
		{ "2001:db8::/32:80", "2001:db8::1", 81, DECISION_PORT },
		{ "[2001:db8::]/32:80", "2001:db8::1", 80, DECISION_ALLOWED },
		{ "[2001:db8::/32]:80", "2001:db8::1", 80, DECISION_ALLOWED },
		{ "public", "any.test", 22, DECISION_ALLOWED },
		{ "public:443", "192.0.2.1", 80, DECISION_PORT },
		{ "public", "10.0.0.1", 80, DECISION_UNLISTED },
		{ "public", "a.0x7f000001", 80, DECISION_UNLISTED },
		{ "!a.test", "b.test", 80, DECISION_UNLISTED },
	};

	ARRAY_EACH(row, rows) {
		struct egress_rules rules = compile(row->rules);
		enum decision got = ask(&rules, row->host, row->port);

		CHECK(got == row->decision, "%s: %s port %d: got %d", row->rules, row->host,
		      row->port, got);
	}
}

TEST(egress_names_may_not_resolve_inward)
{
	static const char *const inward[] = {
		"0.0.0.0",
		"10.255.255.255",
		"100.64.0.0",
		"100.100.100.200",
		"127.0.0.1",
		"168.63.129.16",
		"169.254.169.254",
		"172.16.0.0",
		"172.31.255.255",
		"192.0.0.192",
		"192.168.0.1",
		"198.19.0.1",
		"224.0.0.1",
		"255.255.255.255",
		"::",
		"::1",
		"::127.0.0.1",
		"::ffff:169.254.0.1",
		"::ffff:10.0.0.1",
		"64:ff9b::a00:1",
		"2001::a00:1",
		"2002:a00:1::",
		"fc00::",
		"fd00:ec2::254",
		"fe80::1",
		"fec0::1",
		"ff02::1",
	};
	static const char *const outward[] = {
		"9.255.255.255",    "11.0.0.0",    "100.63.255.255",     "100.128.0.0",
		"172.15.255.255",   "172.32.0.0",  "192.0.2.1",          "223.255.255.255",
		"::ffff:192.0.2.1", "2001:db8::1", "64:ff9b::192.0.2.1",
	};
	struct egress_rules rules = compile("a.test public 10.1.0.0/16:443 !198.51.100.0/24");
	struct service web = { IPPROTO_TCP, 443 }, plain = { IPPROTO_TCP, 80 };
	struct address address;

	ARRAY_EACH(text, inward) {
		address = address_of(*text);
		CHECK(egress_decide_resolved(&rules, "a.test", &address, false, web) ==
				      DECISION_PRIVATE &&
			      ask(&rules, *text, 443) == DECISION_UNLISTED,
		      "%s is allowed", *text);
	}
	ARRAY_EACH(text, outward) {
		address = address_of(*text);
		CHECK(egress_decide_resolved(&rules, "a.test", &address, false, web) ==
				      DECISION_ALLOWED &&
			      egress_decide_resolved(&rules, "a.test", &address, true, web) ==
				      DECISION_PRIVATE,
		      "%s", *text);
	}
	address = address_of("10.1.2.3");
	assert_int_equal(egress_decide_resolved(&rules, "a.test", &address, true, web),
			 DECISION_ALLOWED);
	assert_int_equal(egress_decide_resolved(&rules, "a.test", &address, false, plain),
			 DECISION_PRIVATE);
	address = address_of("198.51.100.1");
	assert_int_equal(egress_decide_resolved(&rules, "a.test", &address, false, web),
			 DECISION_DENIED);
	assert_int_equal(ask(&rules, "64:ff9b::198.51.100.1", 443), DECISION_DENIED);
}

TEST(egress_only_a_mirror_may_be_on_the_site_without_an_address_rule)
{
	static const char *allow[] = { "a.test", "m.test" }, *deny[] = { "10.9.0.0/16" };
	static const struct {
		const char *name, *address;
		uint16_t port;
		enum decision decision;
	} rows[] = {
		{ "m.test", "10.0.0.1", 80, DECISION_ALLOWED },
		{ "m.test", "fd00::1", 80, DECISION_ALLOWED },
		{ "m.test", "10.0.0.1", 443, DECISION_PRIVATE },
		{ "m.test", "169.254.0.1", 80, DECISION_PRIVATE },
		{ "m.test", "10.9.0.1", 80, DECISION_DENIED },
		{ "a.test", "10.0.0.1", 80, DECISION_PRIVATE },
	};
	struct egress egress = { { allow, 2 }, { deny, 1 }, .mirrors.pip = "http://m.test/" };
	struct egress_rules rules;

	MUST(egress_compile(arena, &egress, &rules, err));
	ARRAY_EACH(row, rows) {
		struct address address = address_of(row->address);
		struct service service = { IPPROTO_TCP, row->port };

		CHECK(egress_decide_resolved(&rules, row->name, &address, false, service) ==
			      row->decision,
		      "%s at %s port %u", row->name, row->address, row->port);
	}
}

TEST(egress_proxy_password_is_decoded_and_is_not_written_out)
{
	struct egress egress = { .proxy = "http://m%65:s:e/c@r%25t@p.test:1",
				 .mirrors.npm = "http://n.test" };
	struct egress_rules rules;

	egress_hide_password(arena, &egress);
	MUST(egress_compile(arena, &egress, &rules, err));
	assert_string_equal(
		FORMAT("%s %s %s", rules.proxy_user, rules.proxy_password, rules.proxy_host),
		"me s:e/c@r%t p.test");
	CONTAINS("stored", schema_to_text(arena, &egress_schema, &egress, JSON_COMPACT),
		 "'http://m%65@p.test:1' && !s:e");
	CONTAINS("shown", egress_text(arena, &egress), "http://m%65@p.test:1 && !s:e");
}

TEST(egress_bad_rules_are_refused_by_name)
{
	static const char *const rows[][2] = {
		{ "", "expected a name" },
		{ "a..test", "expected a name" },
		{ "a.test/path", "expected a name" },
		{ "a.test,b.test", "expected a name" },
		{ "192.0.2", "expected a name" },
		{ "192.0.2.256", "expected a name" },
		{ "192.0.2.0/33", "expected a name" },
		{ "192.0.2.0/", "expected a name" },
		{ "::ffff:192.0.2.1", "expected a name" },
		{ "[2001:db8::1", "expected a name" },
		{ "a.test/sctp", "expected a name" },
		{ "192.0.2.1/24", "begins at 192.0.2.0" },
		{ "https://a.test", "not a URL" },
		{ "*", "every host is \"public\"" },
		{ "*a.test", "a wildcard is" },
		{ "a.*.test", "a wildcard is" },
		{ "b\xc3\xbc"
		  "cher.test",
		  "xn--" },
		{ "a.test:", "ports are" },
		{ "a.test:0", "ports are" },
		{ "a.test:65536", "ports are" },
		{ "a.test:90-80", "ports are" },
		{ "a.test:80,", "ports are" },
		{ "a.test:1,2,3,4,5,6,7,8,9", "more than 8" },
		{ "a.test/udp", "port by port" },
		{ "192.0.2.1:53/udp", "answered inside" },
	};
	struct egress_rule rule;

	ARRAY_EACH(row, rows) {
		REFUSED(rule_parse(arena, (*row)[0], false, &rule, err), EINVAL, (*row)[1]);
		CHECK(strstr(err->text, FORMAT("rule \"%s\"", (*row)[0])), "%s", err->text);
	}
	REFUSED(rule_parse(arena, repeat("a.", 5000), false, &rule, err), EINVAL, "too long");
}

TEST(egress_lists_have_limits)
{
	struct egress egress = { 0 };

	for (int port = 100; port <= 100 + EGRESS_MAX_UDP_PORTS; port++)
		*LIST_PUSH(arena, &egress.allow) = FORMAT("a.test:%d/udp", port);
	REFUSED(egress_check(&egress, err), E2BIG, "32 UDP ports");
	while (egress.allow.count <= EGRESS_MAX_RULES)
		*LIST_PUSH(arena, &egress.allow) = "a.test";
	REFUSED(egress_check(&egress, err), E2BIG, "512 rules");
}

TEST(egress_mirrors_are_allowed_and_named)
{
	struct egress egress = { .mirrors = {
					 "http://p.test:8080/simple", "https://n.test",
					 "[trusted=yes] http://[2001:db8::1]/debian sid main" } };
	struct egress_rules rules;

	MUST(egress_compile(arena, &egress, &rules, err));
	assert_true(egress_allows_any(&egress));
	assert_true(!ask(&rules, "p.test", 8080) && !ask(&rules, "n.test", 443) &&
		    !ask(&rules, "2001:db8::1", 80));
	assert_true(ask(&rules, "p.test", 80) && ask(&rules, "n.test", 80));

	string_list env = egress_variables(arena, &egress);
	assert_string_equal(text_join(arena, env.items, env.count, " "),
			    "PIP_INDEX_URL=http://p.test:8080/simple PIP_TRUSTED_HOST=p.test:8080 "
			    "NPM_CONFIG_REGISTRY=https://n.test APT_CONFIG=/dev/sbx/apt.conf");
}

TEST(egress_bad_proxies_and_mirrors_are_refused)
{
	static const char *udp[] = { "a.test:123/udp" };
	static const struct {
		struct egress egress;
		const char *words;
	} rows[] = {
		{ { .proxy = "p.test:3128" }, "proxy: expected a URL" },
		{ { .proxy = "https://p.test" }, "expected http://HOST:PORT" },
		{ { .proxy = "http://me:100%@p.test" }, "as %25" },
		{ { .proxy = "http://me:a%0d%0ab@p.test" }, "control character" },
		{ { .proxy = "https://me:a/b@p.test" }, "expected http://USER@HOST:PORT" },
		{ { .proxy = "http://p.test", .proxy_password_file = "/f" }, "USER@HOST" },
		{ { .proxy = "http://me:a@p.test", .proxy_password_file = "/f" }, "USER@HOST" },
		{ { .mirrors.pip = "http://me:secret@p.test" }, "password" },
		{ { .mirrors.pip = "http://28.219.0.1" }, "not a host and a port" },
		{ { .proxy = "http://p.test:1-2" }, "not a host and a port" },
		{ { .proxy = "http://p.test", .allow = { udp, 1 } }, "cannot carry UDP" },
		{ { .mirrors.pip = "http://public/" }, "mirrors.pip: \"public:80\"" },
		{ { .mirrors.npm = "http://*.a.test/" }, "not a host and a port" },
		{ { .mirrors.npm = "http://a.test/a b" }, "no blank" },
		{ { .mirrors.apt = "http://a.test/debian" }, "the suite must follow" },
		{ { .mirrors.apt = "http://a.test/ sid\ndeb x" }, "control character" },
	};

	ARRAY_EACH(row, rows)
		REFUSED(egress_check(&row->egress, err), EINVAL, row->words);
}

static const char *random_host(void)
{
	return ONE_OF("a.test", "b.a.test", "c.test", "192.0.2.1", "192.0.2.200", "10.0.0.1",
		      "2001:db8::1");
}

static const char *random_rule(void)
{
	return FORMAT("%s%s",
		      ONE_OF("a.test", "*.a.test", "*.test", "public", "192.0.2.0/25", "0.0.0.0/0",
			     "[2001:db8::]/32"),
		      ONE_OF("", ":80", ":7/udp", ":1-100", ":*/tcp"));
}

TEST(egress_allow_rules_only_add_and_deny_rules_only_take)
{
	for (int round = 0; round < 2000; round++) {
		const char *list = FORMAT("%s !%s %s", random_rule(), random_rule(), random_rule());
		const char *more = random_rule(), *host = random_host();
		struct egress_rules base = compile(list), alone = compile(more);
		struct egress_rules wider = compile(FORMAT("%s %s", list, more));
		struct egress_rules narrower = compile(FORMAT("%s !%s", list, more));
		int port = PICK(((const int[]){ 7, -7, 80, 443, 5000 }));
		enum decision before = ask(&base, host, port);
		bool named = !ask(&alone, host, port), allowed = !ask(&wider, host, port);

		CHECK(allowed == (!before || (named && before != DECISION_DENIED)),
		      "%s + %s: %s %d", list, more, host, port);
		CHECK(ask(&narrower, host, port) || (!before && !named), "%s - %s: %s %d", list,
		      more, host, port);
		CHECK(before || !rule_name_is_valid(host) || !ask(&base, host, 0),
		      "%s: %s is allowed and cannot be looked up", list, host);
	}
}

TEST(egress_fullest_result_fits_a_report)
{
	struct result result = RESULT_INIT;
	struct tally tally;
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
	for (int i = 0; i < 100; i++) {
		struct egress_event event = { i % 2 ? DECISION_LIMIT : DECISION_ALLOWED,
					      IPPROTO_TCP, (uint16_t)(60000 + i),
					      .sent = UINT64_C(1) << 50,
					      .received = UINT64_C(1) << 50 };

		memset(event.host, '"', sizeof event.host - 1);
		MUST(gateway_send_event(ends[0], &event, err));
		MUST(gateway_receive_event(arena, ends[1], &tally, &(bool){ false }, err));
		traffic_add(arena, &result.traffic, &tally);
		result_count_denial(arena, &result, 0, 1000000 + i);
	}
	close(ends[0]);
	assert_int_equal(gateway_receive_event(arena, ends[1], &tally, &(bool){ false }, err),
			 -EPIPE);
	close(ends[1]);

	struct json_writer *out = json_begin(JSON_COMPACT);
	json_open_object(out, NULL);
	result_put_brief(out, &result);
	json_close_object(out);
	const char *text = json_finish(out, arena);
	CONTAINS("result", text, "'host':'???? && 'host':'(other)','port':0,'count':34");
	CHECK(strlen(text) < 14500, "it takes %zu bytes", strlen(text));
}
