/* The certificates that the host trusts: for verifying servers, and for the container's bundle. */
#pragma once

#include <openssl/x509.h>

#include "base/error.h"
#include "cmd/sbx-broker/buffer.h"
#include "egress/trust.h"

/* Reads the host's certificates, and those in SSL_CERT_FILE if that is set. */
int roots_load(struct error *err);

/*
 * Verifies a server's chain against SSL_CERT_FILE if that was set, and otherwise against the host's
 * certificates.  For SSL_CTX_set_cert_verify_callback().
 */
int roots_verify(X509_STORE_CTX *context, void *unused);

/* Appends the content of one of the container's trust files to `out`. */
void roots_write_file(enum trust_file file, X509 *authority, struct buffer *out);
