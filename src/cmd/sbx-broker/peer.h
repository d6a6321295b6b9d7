/*
 * One side of a session: a non-blocking socket to the workload or to the server, with or without
 * TLS, and the bytes that wait in each direction.
 */
#pragma once

#include <openssl/ssl.h>
#include <stdint.h>

#include "cmd/sbx-broker/buffer.h"

struct peer {
	int fd;
	SSL *tls;              /* NULL for plain HTTP */
	struct buffer records; /* received and not yet decrypted */
	size_t receive_size;   /* how much is received into `records` at once */
	struct buffer in;      /* received and decrypted */
	struct buffer out;     /* encrypted and not yet sent */
	uint64_t sent;         /* how many bytes have been written to the socket */
	bool ended;            /* nothing more will be added to `in` */
	bool broken;           /* the connection ended with an error, or the handshake failed */
	bool unwritable;       /* sending has failed or was shut down, so output is discarded */
	bool finishing;        /* the socket is shut down for writing once `out` is empty */
};

/*
 * Makes the peer use TLS with `context`, after which it must not be moved.  The caller then sets
 * the role on p->tls.
 */
void peer_use_tls(struct peer *p, SSL_CTX *context);

/* Advances the TLS handshake, and returns whether it is over.  p->broken is set if it failed. */
bool peer_handshake(struct peer *p);

/* Adds up to `size` bytes to p->in.  Returns whether it added any, or the input has just ended. */
bool peer_receive(struct peer *p, size_t size);

/* Reads and drops what the socket has, without decrypting it.  Returns as peer_receive() does. */
bool peer_discard(struct peer *p);

/* Encrypts bytes and queues them.  The handshake must be over. */
void peer_write(struct peer *p, struct http_text bytes);

/* Queues bytes as one chunk of a chunked body.  Queues nothing if there are none. */
void peer_write_chunk(struct peer *p, struct http_text bytes);

/* Ends the output after what is queued.  Only an end that is `clean` gets TLS's close_notify. */
void peer_finish(struct peer *p, bool clean);

/* Sends what the socket takes of p->out, and returns whether p->out has become shorter. */
bool peer_flush(struct peer *p);

/* Frees the buffers that are empty, for a session that is about to wait. */
void peer_trim(struct peer *p);

/* Closes the socket, and frees everything. */
void peer_close(struct peer *p);
