/* Finds the server name in a TLS ClientHello, with an OpenSSL server that stops at the hello. */
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "cmd/sbx-egress/parse.h"

/* Before the name come the list's length (2 bytes), the entry's type (1) and its length (2). */
enum { NAME_OFFSET = 5 };

static SSL_CTX *context;

static size_t length_at(const uint8_t *bytes)
{
	return (size_t)bytes[0] << 8 | bytes[1];
}

/* Returns whether a server name extension of `size` bytes is filled by a single name. */
static bool has_one_name(const uint8_t *list, size_t size)
{
	return size > NAME_OFFSET && length_at(list) == size - 2 &&
	       list[2] == TLSEXT_NAMETYPE_host_name && length_at(list + 3) == size - NAME_OFFSET;
}

/* Accepts a hello with no server name or exactly one, and suspends the handshake. */
static int on_hello(SSL *ssl, int *alert, void *unused)
{
	struct parse_reply *reply = SSL_get_app_data(ssl);
	const uint8_t *list;
	size_t size;

	(void)alert;
	(void)unused;
	if (!SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_server_name, &list, &size) ||
	    (has_one_name(list, size) &&
	     parse_set_host(reply, (const char *)list + NAME_OFFSET, size - NAME_OFFSET)))
		reply->outcome = PARSED_ALL;
	return SSL_CLIENT_HELLO_RETRY;
}

bool parse_prepare(void)
{
	OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
	context = SSL_CTX_new(TLS_server_method());
	if (context)
		SSL_CTX_set_client_hello_cb(context, on_hello, NULL);
	return context;
}

void parse_tls_hello(const uint8_t *bytes, size_t size, bool needs_name, struct parse_reply *reply)
{
	SSL *ssl = SSL_new(context);
	BIO *input = ssl ? BIO_new_mem_buf(bytes, (int)size) : NULL;

	if (input) {
		/* Make the end of the bytes mean "more may come", and not end of file. */
		BIO_set_mem_eof_return(input, -1);
		SSL_set_bio(ssl, input, BIO_new(BIO_s_null()));
		SSL_set_app_data(ssl, reply);
		if (SSL_get_error(ssl, SSL_accept(ssl)) == SSL_ERROR_WANT_READ)
			reply->outcome = PARSED_INCOMPLETE;
	}
	if (reply->outcome == PARSED_ALL && needs_name && !*reply->host)
		reply->outcome = PARSED_BAD;
	SSL_free(ssl);
	ERR_clear_error();
}
