#include "cmd/sbx-patch/format.h"

#include <git2.h>
#include <inttypes.h>
#include <sha1.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

/* Comparing text takes about 100 bytes for each line, so a larger file is treated as binary. */
enum { MAX_TEXT_BYTES = 32 << 20, MAX_TEXT_LINES = 1000000 };

/* So is one whose two sides both have more lines than this, since the time grows faster. */
enum { MAX_COMMON_LINES = 200000 };

enum { CHUNK_BYTES = 1 << 16, BINARY_LINE_BYTES = 52 };

/* One side of a change. */
struct content {
	int fd;
	int64_t size;
	size_t lines;
	char id[SHA1_DIGEST_STRING_LENGTH]; /* git's name for the blob */
	const char *text;                   /* all of the content, or NULL if it is binary */
};

static int read_exactly(int fd, char *buffer, size_t size, off_t at, struct error *err)
{
	ssize_t got = size ? pread(fd, buffer, size, at) : 0;

	if (got < 0)
		return error_sys(err, "read a file");
	return (size_t)got == size ? 0 : error_set(err, ESTALE, "a file has shrunk; try again");
}

/* Fills in `lines`, `id` and `text`. */
static int examine(struct arena *arena, struct content *content, struct error *err)
{
	static char chunk[CHUNK_BYTES];
	char *text = content->size > MAX_TEXT_BYTES ?
			     NULL :
			     arena_alloc(arena, (size_t)content->size + 1, 1);
	const char *header = arena_printf(arena, "blob %" PRId64, content->size);
	SHA1_CTX hash;

	SHA1Init(&hash);
	SHA1Update(&hash, (const uint8_t *)header, strlen(header) + 1);
	for (off_t at = 0; at < content->size; at += CHUNK_BYTES) {
		size_t size = (size_t)MIN(CHUNK_BYTES, content->size - at);
		char *part = text ? text + at : chunk;

		TRY(read_exactly(content->fd, part, size, at, err));
		SHA1Update(&hash, (const uint8_t *)part, size);
	}
	SHA1End(&hash, content->id);
	if (content->fd < 0)
		memset(content->id, '0', sizeof content->id - 1);

	for (const char *line = text; line && (line = strchr(line, '\n')); line++)
		content->lines++;
	bool is_text =
		text && strlen(text) == (size_t)content->size && content->lines <= MAX_TEXT_LINES;
	content->text = is_text ? text : NULL;
	return 0;
}

static bool is_plain(unsigned char byte)
{
	return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

/* Prints `side`/`path`, as a C string if it has a space or a byte that needs an escape. */
static void print_name(char side, const char *path)
{
	const char *quote = "";

	for (const char *at = path; *at; at++)
		if (*at == ' ' || !is_plain((unsigned char)*at))
			quote = "\"";
	printf("%s%c/", quote, side);
	for (; *path; path++)
		printf(is_plain((unsigned char)*path) ? "%c" : "\\%03o", (unsigned char)*path);
	fputs(quote, stdout);
}

static void print_file_line(const char *mark, char side, const char *path, bool exists)
{
	fputs(mark, stdout);
	if (exists)
		print_name(side, path);
	puts(exists ? "" : "/dev/null");
}

static int print_hunk(const git_diff_delta *delta, const git_diff_hunk *hunk, void *context)
{
	(void)delta, (void)context;
	fwrite(hunk->header, 1, hunk->header_len, stdout);
	return 0;
}

static int print_line(const git_diff_delta *delta, const git_diff_hunk *hunk,
		      const git_diff_line *line, void *context)
{
	(void)delta, (void)hunk, (void)context;
	if (strchr(" +-", line->origin)) /* the other origins are "No newline at end of file" */
		putchar(line->origin);
	fwrite(line->content, 1, line->content_len, stdout);
	return 0;
}

static int print_text(const char *path, const struct content *old, const struct content *new,
		      struct error *err)
{
	git_diff_options options = GIT_DIFF_OPTIONS_INIT;

	if (!old->size && !new->size)
		return 0;
	print_file_line("--- ", 'a', path, old->fd >= 0);
	print_file_line("+++ ", 'b', path, new->fd >= 0);
	options.flags = GIT_DIFF_FORCE_TEXT;
	if (git_diff_buffers(old->text, (size_t)old->size, NULL, new->text, (size_t) new->size,
			     NULL, &options, NULL, NULL, print_hunk, print_line, NULL) < 0)
		return error_set(err, ENOMEM, "compare two texts: libgit2 has failed");
	return 0;
}

/* Prints one line of a binary patch: a letter for the size, and the bytes in base 85. */
static void print_binary_line(const unsigned char *bytes, size_t size)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
				     "abcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

	putchar(digits[9 + size]);
	for (size_t at = 0; at < size; at += 4) {
		uint32_t word = 0;
		char group[5];

		for (size_t i = at; i < at + 4; i++)
			word = word << 8 | (i < size ? bytes[i] : 0);
		for (size_t i = sizeof group; i--; word /= 85)
			group[i] = digits[word % 85];
		fwrite_unlocked(group, 1, sizeof group, stdout);
	}
	putchar('\n');
}

/* Prints the whole new content, compressed piece by piece so that any size fits in memory. */
static int print_binary(const struct content *new, struct error *err)
{
	static unsigned char in[CHUNK_BYTES], out[BINARY_LINE_BYTES * 1024];
	__attribute__((cleanup(deflateEnd))) z_stream stream = { 0 };
	int state = deflateInit(&stream, Z_BEST_SPEED);
	off_t at = 0;

	printf("GIT binary patch\nliteral %" PRId64 "\n", new->size);
	while (state == Z_OK) {
		if (!stream.avail_in) {
			stream.next_in = in;
			stream.avail_in = (uInt)MIN(CHUNK_BYTES, new->size - at);
			TRY(read_exactly(new->fd, (char *)in, stream.avail_in, at, err));
			at += stream.avail_in;
		}
		stream.next_out = out;
		stream.avail_out = sizeof out;
		state = deflate(&stream, at == new->size ? Z_FINISH : Z_NO_FLUSH);

		size_t size = sizeof out - stream.avail_out;
		for (size_t done = 0; done < size; done += BINARY_LINE_BYTES)
			print_binary_line(out + done, MIN(BINARY_LINE_BYTES, size - done));
	}
	putchar('\n');
	return state == Z_STREAM_END ? 0 : error_set(err, ENOMEM, "compress: %s", zError(state));
}

int format_entry(const struct patch_entry *entry, int old_fd, int new_fd, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct content old = { old_fd, entry->old.size }, new = { new_fd, entry->new.size };
	bool same_mode = entry->old.mode == entry->new.mode;

	TRY(examine(&arena, &old, err));
	TRY(examine(&arena, &new, err));
	fputs("diff --git ", stdout);
	print_name('a', entry->path);
	putchar(' ');
	print_name('b', entry->path);
	putchar('\n');

	if (old_fd < 0)
		printf("new file mode %o\n", entry->new.mode);
	else if (new_fd < 0)
		printf("deleted file mode %o\n", entry->old.mode);
	else if (!same_mode)
		printf("old mode %o\nnew mode %o\n", entry->old.mode, entry->new.mode);
	if (!same_mode && strcmp(old.id, new.id) == 0)
		return 0;

	printf("index %s..%s", old.id, new.id);
	printf(same_mode ? " %o\n" : "\n", entry->new.mode);
	if (!old.text || !new.text || MIN(old.lines, new.lines) > MAX_COMMON_LINES)
		return print_binary(&new, err);
	return print_text(entry->path, &old, &new, err);
}
