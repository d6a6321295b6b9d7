#include "cmd/sbx-broker/roots.h"

#include <endian.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "cmd/sbx-broker/base64.h"

#define JKS_MAGIC UINT32_C(0xfeedfeed)
/* The integrity check covers the password, here Java's default in UTF-16, and this fixed text. */
#define JKS_DIGEST_PREFIX "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite"

enum { JKS_VERSION = 2, JKS_TRUSTED_CERTIFICATE = 2, PEM_LINE_BYTES = 48 };

/* OpenSSL 3.0 takes tens of milliseconds to parse a host's roots, so each is parsed on demand. */
struct root {
	struct http_text der;
	bool verifies; /* servers are verified against it, and it is not in the store yet */
};

static struct arena arena;
static LIST(struct root) roots;

/* Takes only the certificates, since the file may hold a private key too. */
static int load_file(const char *path, bool verifies, struct error *err)
{
	size_t before = roots.count;
	char *name, *header;
	unsigned char *data;
	long size;

	BIO *file = BIO_new_file(path, "re");
	if (!file)
		return error_sys(err, "open %s", path);
	while (PEM_read_bio(file, &name, &header, &data, &size)) {
		if (text_equal(name, PEM_STRING_X509))
			*LIST_PUSH(&arena, &roots) = (struct root){
				{ arena_copy(&arena, data, (size_t)size), (size_t)size }, verifies
			};
		OPENSSL_free(name);
		OPENSSL_free(header);
		OPENSSL_clear_free(data, (size_t)size);
	}
	BIO_free(file);
	ERR_clear_error();
	return roots.count > before ? 0 : error_set(err, EINVAL, "%s has no PEM certificate", path);
}

int roots_load(struct error *err)
{
	const char *own = getenv(X509_get_default_cert_file_env());
	const char *host = X509_get_default_cert_file();

	if (access(host, F_OK) < 0) /* as on Ubuntu 22.04 */
		host = path_from(&arena, X509_get_default_cert_dir(), "ca-certificates.crt");
	if (!own || !*own)
		return load_file(host, true /* verifies */, err) < 0 ?
			       error_add(err, "install ca-certificates, or set SSL_CERT_FILE") :
			       0;

	if (load_file(own, true /* verifies */, err) < 0)
		return error_wrap(err, "SSL_CERT_FILE");
	load_file(host, false /* verifies */, &(struct error){ 0 });
	return 0;
}

/* Adds the roots that contain the name of a certificate's issuer to `store`, and queues them. */
static void add_issuers(X509_STORE *store, const X509 *certificate, STACK_OF(X509) * queue)
{
	const unsigned char *name;
	size_t size;

	if (!X509_NAME_get0_der(X509_get_issuer_name(certificate), &name, &size))
		return;
	LIST_EACH(root, roots) {
		const unsigned char *der = (const unsigned char *)root->der.data;

		if (!root->verifies || !memmem(der, root->der.size, name, size))
			continue;
		root->verifies = false;
		X509 *parsed = d2i_X509(NULL, &der, (long)root->der.size);
		if (parsed && (!X509_STORE_add_cert(store, parsed) || !sk_X509_push(queue, parsed)))
			X509_free(parsed);
	}
}

int roots_verify(X509_STORE_CTX *context, void *unused)
{
	STACK_OF(X509) *queue = X509_chain_up_ref(X509_STORE_CTX_get0_untrusted(context));

	(void)unused;
	for (X509 *next; (next = sk_X509_pop(queue)); X509_free(next))
		add_issuers(X509_STORE_CTX_get0_store(context), next, queue);
	sk_X509_free(queue);
	return X509_verify_cert(context) == 1;
}

static void write_pem(struct http_text der, struct buffer *out)
{
	buffer_add(out, text_of("-----BEGIN CERTIFICATE-----\n"));
	while (der.size) {
		base64_encode(http_text_take(&der, MIN(der.size, PEM_LINE_BYTES)), out);
		buffer_add(out, text_of("\n"));
	}
	buffer_add(out, text_of("-----END CERTIFICATE-----\n"));
}

/* Appends a big-endian number of `size` bytes. */
static void write_number(uint64_t number, size_t size, struct buffer *out)
{
	number = htobe64(number);
	buffer_add(out, (struct http_text){ (const char *)&number + sizeof number - size, size });
}

/* Appends bytes after their count, which takes `size` bytes. */
static void write_counted(struct http_text bytes, size_t size, struct buffer *out)
{
	write_number(bytes.size, size, out);
	buffer_add(out, bytes);
}

static void write_java_entry(size_t number, struct http_text der, struct buffer *out)
{
	char alias[32];

	snprintf(alias, sizeof alias, "%zu", number);
	write_number(JKS_TRUSTED_CERTIFICATE, 4, out);
	write_counted(text_of(alias), 2, out);
	write_number(0, 8, out); /* the time of creation */
	write_counted(text_of("X.509"), 2, out);
	write_counted(der, 4, out);
}

/* Writes the JKS format.  Java trusts no PKCS #12 store that OpenSSL before 3.2 writes. */
static void write_java_store(struct http_text authority, struct buffer *out)
{
	AUTO_BUFFER struct buffer store = { 0 };
	unsigned char digest[SHA_DIGEST_LENGTH] = { 0 };

	buffer_add(&store, (struct http_text){ JKS_DIGEST_PREFIX, sizeof JKS_DIGEST_PREFIX - 1 });
	write_number(JKS_MAGIC, 4, &store);
	write_number(JKS_VERSION, 4, &store);
	write_number(1 + roots.count, 4, &store);
	write_java_entry(0, authority, &store);
	for (size_t i = 0; i < roots.count; i++)
		write_java_entry(1 + i, roots.items[i].der, &store);

	SHA1((const unsigned char *)buffer_text(&store).data, store.size, digest);
	buffer_take(&store, sizeof JKS_DIGEST_PREFIX - 1);
	buffer_add(out, buffer_text(&store));
	buffer_add(out, (struct http_text){ (const char *)digest, sizeof digest });
}

void roots_write_file(enum trust_file file, X509 *authority, struct buffer *out)
{
	unsigned char *bytes = NULL;
	int size = i2d_X509(authority, &bytes);

	if (size <= 0)
		abort();
	struct http_text der = { (const char *)bytes, (size_t)size };
	if (file == TRUST_JAVA)
		write_java_store(der, out);
	else
		write_pem(der, out);
	if (file == TRUST_BUNDLE)
		LIST_EACH(root, roots)
			write_pem(root->der, out);
	OPENSSL_free(bytes);
}
