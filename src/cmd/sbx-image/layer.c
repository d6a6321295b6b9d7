/* Passes one layer from the decompressor to the extractor, and checks its size and its digest. */
#include <fcntl.h>
#include <openssl/evp.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "cmd/sbx-image/internal.h"

enum {
	PIPE_BYTES = 1 << 20,
	SPACE_CHECK_BYTES = 32 << 20, /* how often the free space is checked */
};

struct transfer {
	int from_fd, to_fd, dir_fd;
	uint64_t bytes, max_bytes;
	EVP_MD_CTX *hash;
};

static int open_pipe(int *read_fd, int *write_fd, struct error *err)
{
	int fds[2];

	if (pipe2(fds, O_CLOEXEC) < 0)
		return error_sys(err, "make a pipe");
	fcntl(fds[0], F_SETPIPE_SZ, PIPE_BYTES); /* only for speed */
	*read_fd = fds[0];
	*write_fd = fds[1];
	return 0;
}

/* Copies until the decompressor ends.  Fails with EPIPE if the extractor has ended first. */
static int transfer(struct transfer *t, struct error *err)
{
	static char buffer[PIPE_BYTES / 4];

	for (uint64_t next_check = 0;;) {
		ssize_t got = read(t->from_fd, buffer, sizeof buffer);
		if (got <= 0)
			return got < 0 ? error_sys(err, "read from the decompressor") : 0;

		t->bytes += (uint64_t)got;
		if (t->bytes > t->max_bytes)
			return error_too_large(err);
		if (t->bytes > next_check) {
			TRY(extract_check_space(t->dir_fd, err));
			next_check += SPACE_CHECK_BYTES;
		}
		if (!EVP_DigestUpdate(t->hash, buffer, (size_t)got))
			return error_set(err, EIO, "OpenSSL cannot compute SHA-256");
		if (file_write_all(t->to_fd, buffer, (size_t)got) < 0)
			return error_sys(err, "write to the extractor");
	}
}

static int check_digest(EVP_MD_CTX *hash, const char *id, struct error *err)
{
	unsigned char digest[32];
	char text[2 * sizeof digest + 1];

	if (!EVP_DigestFinal(hash, digest, NULL))
		return error_set(err, EIO, "OpenSSL cannot compute SHA-256");
	for (size_t i = 0; i < sizeof digest; i++)
		snprintf(text + 2 * i, 3, "%02x", digest[i]);
	if (strcmp(text, id) != 0)
		return error_set(err, EBADMSG,
				 "its digest is sha256:%s, but the image says sha256:%s", text, id);
	return 0;
}

static void free_hash(EVP_MD_CTX **hash)
{
	EVP_MD_CTX_free(*hash);
}

int layer_unpack(const char *blob, const char *id, int dir_fd, uint64_t max_bytes, uint64_t *bytes,
		 struct error *err)
{
	__attribute__((cleanup(free_hash))) EVP_MD_CTX *hash = EVP_MD_CTX_new();
	AUTO_STAGE struct stage decompressor = { extract_decompress, -1, -1, .pidfd = -1,
						 .socket_fd = -1 };
	AUTO_STAGE struct stage extractor = { extract_tar, -1,          -1,
					      max_bytes,   .pidfd = -1, .socket_fd = -1 };
	AUTO_FD int from_fd = -1, to_fd = -1;

	if (!hash || !EVP_DigestInit(hash, EVP_sha256()))
		return error_set(err, EIO, "OpenSSL cannot compute SHA-256");
	decompressor.input_fd = open(blob, O_RDONLY | O_CLOEXEC);
	if (decompressor.input_fd < 0)
		return error_sys(err, "open %s", blob);
	TRY(open_pipe(&from_fd, &decompressor.output_fd, err));
	TRY(open_pipe(&extractor.input_fd, &to_fd, err));
	TRY(stage_start(&decompressor, dir_fd, false, err));
	TRY(stage_start(&extractor, dir_fd, true, err));

	struct transfer t = { from_fd, to_fd, dir_fd, 0, max_bytes, hash };
	int result = transfer(&t, err);
	if (result == -EPIPE) /* the extractor knows the cause */
		TRY(stage_wait(&extractor, err));
	TRY(result);

	*bytes = t.bytes;
	fd_drop(&to_fd);
	TRY(stage_wait(&decompressor, err));
	TRY(check_digest(hash, id, err));
	return stage_wait(&extractor, err);
}
