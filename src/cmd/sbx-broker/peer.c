#include "cmd/sbx-broker/peer.h"

#include <openssl/err.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/arena.h"
#include "base/cleanup.h"

enum { MIN_RECEIVE = 16 << 10 };

/*
 * TLS itself answers some records, as with an alert.  So receiving pauses above this much unsent
 * output, or a peer that sends such records and never reads could use up the memory.
 */
enum { MAX_UNSENT = 1 << 20 };

static int write_bio(BIO *bio, const char *data, int size)
{
	struct peer *p = BIO_get_data(bio);

	buffer_add(&p->out, (struct http_text){ data, (size_t)size });
	return size;
}

static int read_bio(BIO *bio, char *data, int size)
{
	struct peer *p = BIO_get_data(bio);

	BIO_clear_retry_flags(bio);
	if (p->out.size > MAX_UNSENT) {
		BIO_set_retry_read(bio);
		return -1;
	}
	if (!p->records.size) {
		size_t wanted = MAX(MIN_RECEIVE, p->receive_size);
		ssize_t got = recv(p->fd, buffer_room(&p->records, wanted), wanted, 0);

		if (got < 0 && errno == EAGAIN)
			BIO_set_retry_read(bio);
		if (got == 0)
			BIO_set_flags(bio, BIO_FLAGS_IN_EOF);
		if (got <= 0)
			return (int)got;
		p->records.size = (size_t)got;
	}
	struct http_text taken = buffer_take(&p->records, MIN(p->records.size, (size_t)size));
	memcpy(data, taken.data, taken.size);
	return (int)taken.size;
}

static long control_bio(BIO *bio, int command, long number, void *pointer)
{
	(void)number, (void)pointer;
	if (command == BIO_CTRL_EOF)
		return BIO_test_flags(bio, BIO_FLAGS_IN_EOF) != 0;
	return command == BIO_CTRL_FLUSH;
}

/*
 * OpenSSL gets a BIO over the peer's buffers.  So SSL_write() never blocks, and one system call
 * carries many records.  OpenSSL's own read-ahead would move all that it holds for each record.
 */
void peer_use_tls(struct peer *p, SSL_CTX *context)
{
	static BIO_METHOD *method;

	if (!method) {
		method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "peer");
		if (!method)
			abort();
		BIO_meth_set_write(method, write_bio);
		BIO_meth_set_read(method, read_bio);
		BIO_meth_set_ctrl(method, control_bio);
	}

	BIO *bio = BIO_new(method);
	p->tls = SSL_new(context);
	if (!p->tls || !bio)
		abort();
	BIO_set_data(bio, p);
	BIO_set_init(bio, 1);
	SSL_set_bio(p->tls, bio, bio);
}

/* Records why an OpenSSL call returned `result`, unless it only needs more input. */
static void note_tls_result(struct peer *p, int result)
{
	int reason = SSL_get_error(p->tls, result);

	p->ended = reason != SSL_ERROR_WANT_READ;
	p->broken = p->ended && reason != SSL_ERROR_ZERO_RETURN;
	ERR_clear_error();
}

bool peer_handshake(struct peer *p)
{
	if (!p->tls || p->ended || SSL_is_init_finished(p->tls))
		return true;

	int result = SSL_do_handshake(p->tls);
	if (result != 1)
		note_tls_result(p, result);
	p->broken = p->ended;
	return result == 1 || p->ended;
}

/* Records the result of recv(), and returns the number of bytes. */
static size_t note_plain_result(struct peer *p, ssize_t got)
{
	p->broken = got < 0 && errno != EAGAIN;
	p->ended = got == 0 || p->broken;
	return got > 0 ? (size_t)got : 0;
}

bool peer_receive(struct peer *p, size_t size)
{
	size_t total = 0;

	if (p->ended)
		return false;

	char *room = buffer_room(&p->in, size);
	p->receive_size = size;
	if (!p->tls)
		total = note_plain_result(p, recv(p->fd, room, size, 0));
	for (size_t got; p->tls && total < size; total += got)
		if (!SSL_read_ex(p->tls, room + total, size - total, &got)) {
			note_tls_result(p, 0);
			break;
		}
	p->in.size += total;
	return total || p->ended;
}

bool peer_discard(struct peer *p)
{
	static char ignored[1 << 16];

	return !p->ended &&
	       (note_plain_result(p, recv(p->fd, ignored, sizeof ignored, 0)) || p->ended);
}

void peer_write(struct peer *p, struct http_text bytes)
{
	if (!bytes.size || p->unwritable || p->finishing)
		return;
	if (!p->tls) {
		buffer_add(&p->out, bytes);
		return;
	}
	buffer_room(&p->out, bytes.size + bytes.size / 64); /* for all the records at once */
	if (!SSL_write_ex(p->tls, bytes.data, bytes.size, &(size_t){ 0 })) {
		p->unwritable = true;
		ERR_clear_error();
	}
}

void peer_write_chunk(struct peer *p, struct http_text bytes)
{
	char line[32];

	if (!bytes.size)
		return;
	snprintf(line, sizeof line, "%zx\r\n", bytes.size);
	peer_write(p, text_of(line));
	peer_write(p, bytes);
	peer_write(p, text_of("\r\n"));
}

void peer_finish(struct peer *p, bool clean)
{
	if (p->tls && clean && !p->finishing && !p->broken && SSL_shutdown(p->tls) < 0)
		ERR_clear_error();
	p->finishing = true;
}

bool peer_flush(struct peer *p)
{
	size_t before = p->out.size;

	if (before && !p->unwritable) {
		ssize_t sent = send(p->fd, buffer_text(&p->out).data, before, MSG_NOSIGNAL);

		p->unwritable = sent < 0 && errno != EAGAIN;
		if (sent > 0)
			p->sent += buffer_take(&p->out, (size_t)sent).size;
	}
	if (p->finishing && !p->out.size && !p->unwritable) {
		shutdown(p->fd, SHUT_WR);
		p->unwritable = true;
	}
	if (p->unwritable)
		buffer_free(&p->out);
	return p->out.size < before;
}

void peer_trim(struct peer *p)
{
	struct buffer *buffers[] = { &p->records, &p->in, &p->out };

	ARRAY_EACH(buffer, buffers)
		if (!(*buffer)->size)
			buffer_free(*buffer);
}

void peer_close(struct peer *p)
{
	SSL_free(p->tls);
	buffer_free(&p->records);
	buffer_free(&p->in);
	buffer_free(&p->out);
	fd_drop(&p->fd);
}
