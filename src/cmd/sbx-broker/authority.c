#include "cmd/sbx-broker/authority.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "base/text.h"

/* A certificate is valid from yesterday, in case a clock is set back. */
enum { DAYS_BEFORE = 1, DAYS_AFTER = 3650 };
enum { CACHED_CERTIFICATES = 32 };

struct extension {
	int nid;
	const char *value; /* in the syntax of x509v3_config(5); NULL leaves the extension out */
};

static struct arena arena;
static LIST(struct egress_rule) permitted; /* only `kind`, `name` and `prefix` are set */
static EVP_PKEY *authority_key, *server_key;
static X509 *authority;

static struct cached {
	char host[RULE_MAX_NAME + 1];
	X509 *certificate;
} cache[CACHED_CERTIFICATES];
static size_t certificates_made;

static bool is_brokered(const struct egress_rule *rule)
{
	return rule->read_only || rule->secret;
}

/* Returns a name, or what follows a wildcard's "*.".  A constraint covers the names below too. */
static const char *base_name(const struct egress_rule *rule)
{
	return rule->name + (rule->kind == RULE_WILDCARD);
}

static const char *range_text(const struct prefix *prefix)
{
	char first[ADDRESS_TEXT_SIZE], mask_text[ADDRESS_TEXT_SIZE];
	uint8_t mask[sizeof prefix->first.bytes] = { 0 };

	for (unsigned bit = 0; bit < prefix_length(prefix); bit++)
		mask[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
	inet_ntop(address_family(&prefix->first), mask, mask_text, sizeof mask_text);
	return arena_printf(&arena, "%s/%s", address_text(&prefix->first, first), mask_text);
}

/* Returns NULL if a rule is "public".  A type of name that is not listed would be unconstrained. */
static const char *constraints_text(void)
{
	string_list parts = { 0 };
	bool names = false, ranges = false;

	*LIST_PUSH(&arena, &parts) = "critical";
	LIST_EACH(rule, permitted) {
		if (rule->kind == RULE_PUBLIC)
			return NULL;
		*(rule->name ? &names : &ranges) = true;
		*LIST_PUSH(&arena, &parts) =
			rule->name ?
				arena_printf(&arena, "permitted;DNS:%s", base_name(rule)) :
				arena_printf(&arena, "permitted;IP:%s", range_text(&rule->prefix));
	}
	if (!names)
		*LIST_PUSH(&arena, &parts) = "permitted;DNS:invalid";
	if (!ranges)
		*LIST_PUSH(&arena, &parts) = "excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:::/::";
	return text_join(&arena, parts.items, parts.count, ",");
}

static bool add_extensions(X509 *certificate, const struct extension *extensions)
{
	X509V3_CTX context;
	bool ok = true;

	X509V3_set_ctx(&context, authority ?: certificate, certificate, NULL, NULL, 0);
	for (; ok && extensions->nid; extensions++) {
		if (!extensions->value)
			continue;
		X509_EXTENSION *made =
			X509V3_EXT_conf_nid(NULL, &context, extensions->nid, extensions->value);
		ok = made && X509_add_ext(certificate, made, -1);
		X509_EXTENSION_free(made);
	}
	return ok;
}

/* Returns a certificate that the authority has signed, or NULL.  A zero nid ends `extensions`. */
static X509 *issue(const char *role, EVP_PKEY *key, const struct extension *extensions)
{
	X509 *made = X509_new();
	uint64_t serial = 0;
	char subject[64];

	bool ok = made && RAND_bytes((unsigned char *)&serial, sizeof serial) == 1;
	snprintf(subject, sizeof subject, "sbx-runtime %s %016" PRIx64, role, serial);
	/*
	 * The subject has no common name, which some clients would check against the constraints.
	 */
	ok = ok && X509_set_version(made, X509_VERSION_3) &&
	     ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial | 1) &&
	     X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "O", MBSTRING_ASC,
					(const unsigned char *)subject, -1, -1, 0) &&
	     X509_set_issuer_name(made, X509_get_subject_name(authority ?: made)) &&
	     X509_time_adj_ex(X509_getm_notBefore(made), -DAYS_BEFORE, 0, NULL) &&
	     X509_time_adj_ex(X509_getm_notAfter(made), DAYS_AFTER, 0, NULL) &&
	     X509_set_pubkey(made, key) && add_extensions(made, extensions) &&
	     X509_sign(made, authority_key, EVP_sha256());
	if (ok)
		return made;
	X509_free(made);
	return NULL;
}

int authority_create(const struct egress_rules *rules, struct error *err)
{
	LIST_EACH(rule, rules->list)
		if (is_brokered(rule))
			*LIST_PUSH(&arena, &permitted) = (struct egress_rule){
				.kind = rule->kind,
				.name = rule->name ? arena_printf(&arena, "%s", rule->name) : NULL,
				.prefix = rule->prefix,
			};

	const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
		{ NID_key_usage, "critical,keyCertSign" },
		{ NID_subject_key_identifier, "hash" },
		{ NID_name_constraints, constraints_text() },
		{ 0 },
	};
	authority_key = EVP_EC_gen("P-256");
	server_key = EVP_EC_gen("P-256");
	if (authority_key && server_key)
		authority = issue("authority", authority_key, extensions);
	return authority ? 0 : error_set(err, EIO, "OpenSSL cannot make a certificate authority");
}

X509 *authority_certificate(void)
{
	return authority;
}

static bool includes(const struct egress_rule *outer, const struct egress_rule *inner)
{
	if (outer->kind == RULE_PUBLIC || inner->kind == RULE_PUBLIC)
		return outer->kind == RULE_PUBLIC;
	if (!outer->name || !inner->name)
		return !outer->name && !inner->name && outer->prefix.bits <= inner->prefix.bits &&
		       prefix_contains(&outer->prefix, &inner->prefix.first);
	for (const char *name = base_name(inner); name; name = strchr(name, '.')) {
		name += *name == '.';
		if (text_equal(name, base_name(outer)))
			return true;
	}
	return false;
}

int authority_check(const struct egress_rules *rules, struct error *err)
{
	char address[ADDRESS_TEXT_SIZE];

	LIST_EACH(rule, rules->list) {
		bool ok = !is_brokered(rule);

		LIST_EACH(outer, permitted)
			ok |= includes(outer, rule);
		if (ok)
			continue;

		const char *host = rule->name ? base_name(rule) : "public";
		return error_set(err, EPERM,
				 "the sandbox's certificate authority does not cover %s; give that "
				 "a secret or a read-only rule when the sandbox is created",
				 rule->kind == RULE_PREFIX ?
					 address_text(&rule->prefix.first, address) :
					 host);
	}
	return 0;
}

static X509 *certificate_for(const char *host)
{
	char name[sizeof "DNS:" + RULE_MAX_NAME];

	ARRAY_EACH(entry, cache)
		if (text_equal(entry->host, host))
			return entry->certificate;

	snprintf(name, sizeof name, "%s:%s", rule_name_is_valid(host) ? "DNS" : "IP", host);
	const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:FALSE" },
		{ NID_key_usage, "critical,digitalSignature" },
		{ NID_ext_key_usage, "serverAuth" },
		{ NID_authority_key_identifier, "keyid" },
		{ NID_subject_alt_name, name },
		{ 0 },
	};
	struct cached *oldest = &cache[certificates_made++ % CACHED_CERTIFICATES];
	X509_free(oldest->certificate);
	snprintf(oldest->host, sizeof oldest->host, "%s", host);
	oldest->certificate = issue("broker", server_key, extensions);
	return oldest->certificate;
}

bool authority_certify(SSL *tls, const char *host)
{
	X509 *certificate = certificate_for(host);

	return certificate && SSL_use_cert_and_key(tls, certificate, server_key, NULL, 1) == 1;
}
