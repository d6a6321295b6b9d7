#include "cmd/sbx-broker/tls.h"

#include <openssl/x509v3.h>

#include "cmd/sbx-broker/authority.h"
#include "cmd/sbx-broker/roots.h"

/* The fastest cipher comes first, since the broker both decrypts and encrypts each byte. */
#define CIPHER_SUITES "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"

static const unsigned char protocols[] = "\x08http/1.1";

static SSL_CTX *inside, *outside;

static int choose_protocol(SSL *tls, const unsigned char **chosen, unsigned char *chosen_size,
			   const unsigned char *offered, unsigned offered_size, void *unused)
{
	(void)tls, (void)unused;
	return SSL_select_next_proto((unsigned char **)chosen, chosen_size, protocols,
				     sizeof protocols - 1, offered,
				     offered_size) == OPENSSL_NPN_NEGOTIATED ?
		       SSL_TLSEXT_ERR_OK :
		       SSL_TLSEXT_ERR_NOACK;
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
	SSL_CTX *context = SSL_CTX_new(method);

	if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) ||
	    !SSL_CTX_set_ciphersuites(context, CIPHER_SUITES))
		return NULL;
	/* Many programs close without close_notify, and HTTP's own framing shows a truncation. */
	SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION |
					     SSL_OP_NO_TICKET | SSL_OP_CIPHER_SERVER_PREFERENCE);
	SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	return context;
}

int tls_prepare(struct error *err)
{
	inside = new_context(TLS_server_method());
	outside = new_context(TLS_client_method());
	if (!inside || !outside || !SSL_CTX_set_num_tickets(inside, 0) ||
	    SSL_CTX_set_alpn_protos(outside, protocols, sizeof protocols - 1) != 0)
		return error_set(err, EIO, "OpenSSL cannot set up TLS");
	SSL_CTX_set_alpn_select_cb(inside, choose_protocol, NULL);
	SSL_CTX_set_verify(outside, SSL_VERIFY_PEER, NULL);
	SSL_CTX_set_cert_verify_callback(outside, roots_verify, NULL);
	return 0;
}

static bool expect_host(SSL *tls, const char *host)
{
	if (!rule_name_is_valid(host))
		return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host);
	SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	return SSL_set_tlsext_host_name(tls, host) && SSL_set1_host(tls, host);
}

bool tls_start(struct peer *client, struct peer *server, const char *host)
{
	peer_use_tls(client, inside);
	peer_use_tls(server, outside);
	SSL_set_accept_state(client->tls);
	SSL_set_connect_state(server->tls);
	return expect_host(server->tls, host) && authority_certify(client->tls, host);
}
