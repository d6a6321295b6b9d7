#include "egress/egress.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"

/*
 * These files are in /dev, which is private to the container even if its root is read-only or
 * shared.
 */
#define APT_CONFIG EGRESS_DIR "/apt.conf"
#define APT_SOURCES EGRESS_DIR "/sources.list"
#define APT_TRUST "Acquire::https::CAInfo \"" EGRESS_CERTIFICATES "\";\n"

/* clang-format off */
static const struct schema mirrors_schema = SCHEMA(egress_mirrors, NULL,
	FIELD_VALUE(egress_mirrors, pip, "pip"),
	FIELD_VALUE(egress_mirrors, npm, "npm"),
	FIELD_VALUE(egress_mirrors, apt, "apt"));

const struct schema egress_schema = SCHEMA(egress, NULL,
	FIELD_VALUES(egress, allow, "allow"),
	FIELD_VALUES(egress, deny, "deny"),
	FIELD_VALUES(egress, allow_read, "allow_read"),
	FIELD_NESTED(egress, secrets, "secrets", FIELD_LIST, secret_schema),
	FIELD_VALUE(egress, proxy, "proxy"),
	FIELD_VALUE(egress, proxy_password_file, "proxy_password_file", .check = schema_check_absolute),
	FIELD_NESTED(egress, mirrors, "mirrors", FIELD_INLINE, mirrors_schema));
/* clang-format on */

struct url {
	bool secure;
	const char *host, *rest;
	struct egress_rule rule; /* allows the URL's host and port */
};

bool egress_allows_any(const struct egress *egress)
{
	return egress->allow.count || egress->mirrors.pip || egress->mirrors.npm ||
	       egress->mirrors.apt || egress_needs_broker(egress);
}

static int parse_url(struct arena *arena, const char *text, struct url *url, struct error *err)
{
	char address[ADDRESS_TEXT_SIZE];

	url->secure = text_starts(text, "https://");
	if (!url->secure && !text_starts(text, "http://"))
		return error_set(err, EINVAL,
				 "expected a URL that begins with http:// or https://");
	for (const char *at = text; *at; at++)
		if (iscntrl((unsigned char)*at))
			return error_set(err, EINVAL, "it holds a control character");

	const char *start = strchr(text, '/') + 2;
	url->rest = start + strcspn(start, "/ ");
	const char *authority = arena_copy_text(arena, start, (size_t)(url->rest - start));
	if (strchr(authority, '@'))
		return error_set(err, EINVAL, "a user and password in the URL are not supported");
	if (!strchr(strchr(authority, ']') ?: authority, ':'))
		authority = arena_printf(arena, "%s:%d", authority,
					 url->secure ? PORT_HTTPS : PORT_HTTP);
	/*
	 * The rule parser also takes wildcards, port lists, ranges and "public".  A URL has none.
	 */
	if (strpbrk(authority, "*,") ||
	    rule_parse(arena, authority, false /* deny */, &url->rule, err) < 0 ||
	    url->rule.kind == RULE_PUBLIC || url->rule.ports->first != url->rule.ports->last)
		return error_set(err, EINVAL, "\"%.100s\" is not a host and a port", authority);
	url->host =
		url->rule.name ?:
			arena_printf(arena, "%s", address_text(&url->rule.prefix.first, address));
	return 0;
}

/* Returns the first `size` bytes of `text` with each %XX decoded, or NULL if one is invalid. */
static const char *decode_percents(struct arena *arena, const char *text, size_t size)
{
	char *copy = arena_copy_text(arena, text, size), *to = copy;

	for (const char *from = copy; *from; from++, to++) {
		*to = *from;
		if (*from == '%') {
			if (!isxdigit((unsigned char)from[1]) || !isxdigit((unsigned char)from[2]))
				return NULL;
			*to = (char)strtol((char[]){ from[1], from[2], '\0' }, NULL, 16);
			from += 2;
		}
		if (iscntrl((unsigned char)*to))
			return NULL;
	}
	*to = '\0';
	return copy;
}

/* The parts of "http://USER:PASSWORD@HOST:PORT", each from its separator to the URL's end. */
struct login {
	const char *user, *colon, *at; /* without a password, `colon` is `at` */
};

/* The last "@" ends the login, so that no part of a password is quoted as a bad host. */
static bool find_login(const char *url, struct login *login)
{
	if (!url || !text_starts(url, "http://") || !strchr(url, '@'))
		return false;
	login->user = url + strlen("http://");
	login->at = strrchr(url, '@');
	login->colon = memchr(login->user, ':', (size_t)(login->at - login->user)) ?: login->at;
	return true;
}

void egress_hide_password(struct arena *arena, struct egress *egress)
{
	struct login login;

	if (!find_login(egress->proxy, &login) || login.colon == login.at)
		return;
	egress->proxy_with_password = egress->proxy;
	egress->proxy = arena_printf(arena, "%.*s%s", (int)(login.colon - egress->proxy),
				     egress->proxy, login.at);
}

static int set_proxy_login(struct arena *arena, const struct login *login,
			   struct egress_rules *rules, struct error *err)
{
	bool has_password = login->colon != login->at;

	rules->proxy_user =
		decode_percents(arena, login->user, (size_t)(login->colon - login->user));
	if (has_password)
		rules->proxy_password = decode_percents(arena, login->colon + 1,
							(size_t)(login->at - login->colon - 1));
	if (!rules->proxy_user || (has_password && !rules->proxy_password))
		return error_set(
			err, EINVAL,
			"write %% in the user or password as %%25, and no control character");
	return 0;
}

static int set_proxy(struct arena *arena, const struct egress *egress, struct egress_rules *rules,
		     struct error *err)
{
	const char *text = egress->proxy_with_password ?: egress->proxy;
	struct url url = { .rest = "" };
	struct login login;

	if (find_login(text, &login)) {
		TRY(set_proxy_login(arena, &login, rules, err));
		text = arena_printf(arena, "http://%s", login.at + 1);
	}
	if (egress->proxy_password_file && (!rules->proxy_user || rules->proxy_password))
		return error_set(err, EINVAL,
				 "with \"proxy_password_file\", expected http://USER@HOST:PORT");
	if (!text)
		return 0;
	if (strchr(text, '@')) /* not quoted, since it may hold a password */
		return error_set(err, EINVAL, "expected http://USER@HOST:PORT");
	TRY(parse_url(arena, text, &url, err));
	if (url.secure || url.rest[strspn(url.rest, "/")])
		return error_set(err, EINVAL, "expected http://HOST:PORT");
	rules->proxy_host = url.host;
	rules->proxy_port = url.rule.ports->first;
	return 0;
}

static int add_mirror(struct arena *arena, const char *text, bool apt, struct egress_rules *rules,
		      struct error *err)
{
	struct url url = { .rest = "" };

	/* Skip the "[OPTIONS] " with which a line of sources.list may start. */
	if (apt && *text == '[' && strstr(text, "] "))
		text = strstr(text, "] ") + 2;
	TRY(parse_url(arena, text, &url, err));
	if (apt && !strchr(url.rest, ' '))
		return error_set(err, EINVAL,
				 "the suite must follow, as in \"%.100s bookworm main\"", text);
	if (!apt && strchr(url.rest, ' '))
		return error_set(err, EINVAL, "a URL holds no blank");
	url.rule.mirror = true;
	*LIST_PUSH(arena, &rules->list) = url.rule;
	return 0;
}

static void add_udp_port(struct arena *arena, uint16_t port, struct egress_rules *rules)
{
	LIST_EACH(known, rules->udp_ports)
		if (*known == port)
			return;
	*LIST_PUSH(arena, &rules->udp_ports) = port;
}

static int add_rule(struct arena *arena, const char *text, bool deny, struct egress_rules *rules,
		    struct error *err)
{
	struct egress_rule *rule = LIST_PUSH(arena, &rules->list);

	TRY(rule_parse(arena, text, deny, rule, err));
	if (deny || !rule->udp)
		return 0;
	if (rules->proxy_host && rule->kind != RULE_PREFIX)
		return error_set(err, EINVAL,
				 "rule \"%.100s\": the proxy cannot carry UDP; list an address",
				 text);
	ARRAY_EACH(range, rule->ports)
		if (range->first)
			add_udp_port(arena, range->first, rules);
	if (rules->udp_ports.count > EGRESS_MAX_UDP_PORTS)
		return error_set(err, E2BIG, "rule \"%.100s\": more than %d UDP ports in all", text,
				 EGRESS_MAX_UDP_PORTS);
	return 0;
}

/* Adds a rule for the broker: the host of `secret`, or if that is NULL, a read-only rule. */
static int add_broker_rule(struct arena *arena, const char *text, const struct secret *secret,
			   struct egress_rules *rules, struct error *err)
{
	struct egress_rule *rule = LIST_PUSH(arena, &rules->list);

	TRY(rule_parse(arena, text, false /* deny */, rule, err));
	if (rule->udp)
		return error_set(err, EINVAL, "rule \"%.100s\": this is for HTTP, which needs TCP",
				 text);
	if (secret && rule->kind == RULE_PUBLIC)
		return error_set(err, EINVAL, "\"public\" would send it to anyone; name a host");
	rule->read_only = !secret;
	rule->secret = secret;
	return 0;
}

static int add_secrets(struct arena *arena, const secret_list *secrets, struct egress_rules *rules,
		       struct error *err)
{
	string_list labels = { 0 };

	if (secrets->count > SECRET_MAX_COUNT)
		return error_set(err, E2BIG, "more than %d secrets", SECRET_MAX_COUNT);
	LIST_EACH(secret, *secrets) {
		if (secret_check(secret, err) < 0)
			return error_wrap(err, "the secret for %.100s", secret->host);

		const char *label = secret_label(arena, secret);
		if (add_broker_rule(arena, secret->host, secret, rules, err) < 0)
			return error_wrap(err, "the secret %.200s", label);
		if (text_listed(&labels, label))
			return error_set(err, EINVAL, "the secret %.200s is given twice", label);
		*LIST_PUSH(arena, &labels) = label;
	}
	return 0;
}

/* Programs resolve "localhost" without DNS, so each rule for that name needs one for 127.0.0.1. */
static void add_localhost_addresses(struct arena *arena, struct egress_rules *rules)
{
	for (size_t i = 0, count = rules->list.count; i < count; i++) {
		struct egress_rule rule = rules->list.items[i];

		if (!text_equal(rule.name, "localhost"))
			continue;
		rule.kind = RULE_PREFIX;
		rule.name = NULL;
		prefix_parse("127.0.0.1", &rule.prefix);
		*LIST_PUSH(arena, &rules->list) = rule;
	}
}

int egress_compile(struct arena *arena, const struct egress *egress, struct egress_rules *rules,
		   struct error *err)
{
	const struct pair mirrors[] = { { "pip", egress->mirrors.pip },
					{ "npm", egress->mirrors.npm },
					{ "apt", egress->mirrors.apt } };

	*rules = (struct egress_rules){ 0 };
	if (egress->allow.count + egress->deny.count + egress->allow_read.count > EGRESS_MAX_RULES)
		return error_set(err, E2BIG, "more than %d rules", EGRESS_MAX_RULES);
	if (set_proxy(arena, egress, rules, err) < 0)
		return error_wrap(err, "proxy");
	LIST_EACH(text, egress->deny)
		TRY(add_rule(arena, *text, true /* deny */, rules, err));
	LIST_EACH(text, egress->allow)
		TRY(add_rule(arena, *text, false /* deny */, rules, err));
	LIST_EACH(text, egress->allow_read)
		TRY(add_broker_rule(arena, *text, NULL /* secret */, rules, err));
	TRY(add_secrets(arena, &egress->secrets, rules, err));
	ARRAY_EACH(mirror, mirrors)
		if (mirror->value && add_mirror(arena, mirror->value,
						text_equal(mirror->key, "apt"), rules, err) < 0)
			return error_wrap(err, "mirrors.%s", mirror->key);
	add_localhost_addresses(arena, rules);
	return 0;
}

int egress_check(const struct egress *egress, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct egress_rules rules;

	return egress_compile(&arena, egress, &rules, err);
}

static const char *secrets_text(struct arena *arena, const secret_list *secrets)
{
	string_list words = { 0 };

	LIST_EACH(secret, *secrets)
		*LIST_PUSH(arena, &words) =
			arena_printf(arena, "%s%s%s", secret_label(arena, secret),
				     secret->file ? " from " : "", secret->file ?: "");
	return text_join(arena, words.items, words.count, ", ");
}

const char *egress_text(struct arena *arena, const struct egress *egress)
{
	const struct pair parts[] = {
		{ "allow", text_join(arena, egress->allow.items, egress->allow.count, " ") },
		{ "deny", text_join(arena, egress->deny.items, egress->deny.count, " ") },
		{ "read",
		  text_join(arena, egress->allow_read.items, egress->allow_read.count, " ") },
		{ "secrets", secrets_text(arena, &egress->secrets) },
		{ "proxy", egress->proxy },
		{ "password in", egress->proxy_password_file },
		{ "pip", egress->mirrors.pip },
		{ "npm", egress->mirrors.npm },
		{ "apt", egress->mirrors.apt },
	};
	const char *text = "loopback";

	if (!egress_allows_any(egress))
		return "loopback only";
	ARRAY_EACH(part, parts)
		if (part->value && *part->value)
			text = arena_printf(arena, "%s; %s %s", text, part->key, part->value);
	return text;
}

string_list egress_variables(struct arena *arena, const struct egress *egress)
{
	const struct egress_mirrors *mirrors = &egress->mirrors;
	const char *after_http = mirrors->pip && text_starts(mirrors->pip, "http://") ?
					 mirrors->pip + strlen("http://") :
					 NULL;
	const struct pair variables[] = {
		{ "PIP_INDEX_URL", mirrors->pip },
		/* Without this, pip ignores an index that has no TLS. */
		{ "PIP_TRUSTED_HOST",
		  after_http ? arena_copy_text(arena, after_http, strcspn(after_http, "/")) :
			       NULL },
		{ "NPM_CONFIG_REGISTRY", mirrors->npm },
		{ "APT_CONFIG", mirrors->apt || egress_needs_broker(egress) ? APT_CONFIG : NULL },
	};
	string_list env = { 0 };

	ARRAY_EACH(variable, variables)
		if (variable->value)
			*LIST_PUSH(arena, &env) =
				arena_printf(arena, "%s=%s", variable->key, variable->value);
	return env;
}

pair_list egress_files(struct arena *arena, const struct egress *egress)
{
	const char *config = egress_needs_broker(egress) ? APT_TRUST : "";
	pair_list files = { 0 };

	if (egress->mirrors.apt) {
		config = arena_printf(arena,
				      "%sDir::Etc::SourceList \"" APT_SOURCES "\";\n"
				      "Dir::Etc::SourceParts \"/dev/null\";\n",
				      config);
		*LIST_PUSH(arena, &files) =
			(struct pair){ APT_SOURCES,
				       arena_printf(arena, "deb %s\n", egress->mirrors.apt) };
	}
	if (*config)
		*LIST_PUSH(arena, &files) = (struct pair){ APT_CONFIG, config };
	return files;
}
