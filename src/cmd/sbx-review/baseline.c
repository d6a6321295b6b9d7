/*
 * The baseline: the versions of the host's files that the workspace's changes rest on.  The lower
 * layer of an overlay is the host's live directory, so nothing else remembers them.
 *
 * The file is a log of records that is only appended to.  A record holds digests and no content, so
 * it takes 32 bytes.  A path's last complete record counts, with the announcements after that one.
 */
#include <fcntl.h>
#include <sha2.h>
#include <string.h>

#include "base/cleanup.h"
#include "cmd/sbx-review/internal.h"

enum { MAX_BASELINE_BYTES = 1 << 30 };

/* The stamps of no file and of any directory.  Every other stamp is a digest. */
enum { STAMP_ABSENT, STAMP_DIRECTORY };

struct baseline_record {
	uint64_t key;          /* a digest of the path in the workspace */
	uint64_t host, inside; /* the stamps of the two versions */
	uint64_t announced;    /* 1 if `host` is from before a rename(), which changes the ctime */
};

typedef LIST(struct baseline_record) record_list;

static uint64_t digest(const void *first, size_t first_size, const void *second, size_t second_size)
{
	uint64_t words[SHA256_DIGEST_LENGTH / sizeof(uint64_t)];
	SHA2_CTX context;

	SHA256Init(&context);
	SHA256Update(&context, first, first_size);
	SHA256Update(&context, second, second_size);
	SHA256Final((uint8_t *)words, &context);
	return words[0];
}

static uint64_t key_of(const struct tree *tree, const char *path)
{
	const char *destination = tree->overlay->destination;

	return digest(destination, strlen(destination) + 1, path, strlen(path));
}

/* A stamp always covers the mode, the size and the mtime, which a copy-up or a fork keeps. */
static uint64_t stamp(const struct facts *facts, uint64_t inode, uint64_t changed)
{
	const uint64_t kept[] = { facts->mode, (uint64_t)facts->size, facts->modified };
	const uint64_t more[] = { inode, changed };

	if (!facts->mode || S_ISDIR(facts->mode))
		return facts->mode ? STAMP_DIRECTORY : STAMP_ABSENT;
	return digest(kept, sizeof kept, more, sizeof more);
}

/* With several hard links the ctime is left out, since replacing another name changes it. */
static struct baseline_record complete_record(const struct tree *tree, const char *path,
					      const struct facts *host, const struct facts *inside)
{
	return (struct baseline_record){
		key_of(tree, path), stamp(host, host->inode, host->links > 1 ? 0 : host->changed),
		stamp(inside, 0, 0)
	};
}

static int append(const struct baseline *baseline, const struct baseline_record *records,
		  size_t count, struct error *err)
{
	return file_write_all(baseline->fd, records, count * sizeof *records) < 0 ?
		       error_sys(err, "record the state of the host's files") :
		       0;
}

/* What cannot be read is skipped: the workload cannot read it either, or it has just gone. */
static int record_directory(const struct baseline *baseline, const struct tree *tree, int dir_fd,
			    const char *path, int depth, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	string_list names = { 0 };
	record_list records = { 0 };

	TRY(caller_check(err));
	if (files_list(&arena, dir_fd, &names) < 0 && errno != EACCES && errno != ENOENT)
		return files_error(tree, "list", path, err);
	LIST_EACH(name, names) {
		const char *child = files_join(&arena, path, *name);
		struct facts facts;

		if (files_describe(dir_fd, *name, &facts) < 0 && errno != EACCES)
			return files_error(tree, "examine", child, err);
		*LIST_PUSH(&arena, &records) = complete_record(tree, child, &facts, &facts);
		if (!S_ISDIR(facts.mode) || facts.mount_point || depth == MAX_DEPTH)
			continue;

		AUTO_FD int fd = files_open(dir_fd, *name, O_PATH | O_DIRECTORY);
		if (fd < 0 && error_is_shortage(errno))
			return files_error(tree, "open", child, err);
		TRY(record_directory(baseline, tree, fd, child, depth + 1, err));
	}
	return append(baseline, records.items, records.count, err);
}

int baseline_record_tree(struct baseline *baseline, const struct tree *tree, struct error *err)
{
	TRY(append(baseline, &(struct baseline_record){ key_of(tree, ""), tree->top.st_ino }, 1,
		   err));
	return record_directory(baseline, tree, tree->host_fd, "", 0, err);
}

static int by_key_and_age(const void *left, const void *right, void *context)
{
	const struct baseline_record *records = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	if (records[a].key != records[b].key)
		return records[a].key < records[b].key ? -1 : 1;
	return a < b ? -1 : a > b;
}

int baseline_load(struct arena *arena, struct baseline *baseline, struct error *err)
{
	struct file_text text;

	TRY(file_read_fd(arena, baseline->fd, "the state of the host's files", MAX_BASELINE_BYTES,
			 &text, err));
	size_t count = text.size / sizeof *baseline->records.items;
	baseline->records.items = (void *)text.data;
	baseline->records.count = count;
	baseline->order = arena_alloc(arena, count, sizeof *baseline->order);
	for (size_t i = 0; i < count; i++)
		baseline->order[i] = (uint32_t)i;
	qsort_r(baseline->order, count, sizeof *baseline->order, by_key_and_age, text.data);
	return 0;
}

/* Returns the position in `order` after the newest record with this key. */
static size_t position_after(const struct baseline *baseline, uint64_t key)
{
	size_t low = 0, high = baseline->records.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (baseline->records.items[baseline->order[middle]].key <= key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Steps back from *position, and returns the record there if it has this key, or else NULL. */
static const struct baseline_record *older(const struct baseline *baseline, uint64_t key,
					   size_t *position)
{
	const struct baseline_record *record =
		*position ? &baseline->records.items[baseline->order[--*position]] : NULL;

	return record && record->key == key ? record : NULL;
}

struct history baseline_history(const struct baseline *baseline, const struct tree *tree,
				const struct change *change)
{
	const struct facts *host = &change->old;
	uint64_t with_ctime = stamp(host, host->inode, host->changed);
	uint64_t without_ctime = stamp(host, host->inode, 0), key = key_of(tree, change->path);
	size_t position = position_after(baseline, key);
	const struct baseline_record *record;
	bool announced = false;

	while ((record = older(baseline, key, &position)) && record->announced)
		announced |= record->host == without_ctime;

	struct baseline_record last = record ? *record : (struct baseline_record){ 0 };
	return (struct history){
		.recorded = record,
		.host_changed = !announced && last.host != with_ctime && last.host != without_ctime,
		.workspace_changed = last.inside != stamp(&change->new, 0, 0),
	};
}

int baseline_check_top(const struct baseline *baseline, const struct tree *tree, struct error *err)
{
	uint64_t key = key_of(tree, "");
	const struct baseline_record *record =
		older(baseline, key, &(size_t){ position_after(baseline, key) });

	if (record && record->host == tree->top.st_ino)
		return 0;
	return error_set(err, ESTALE,
			 "the host's directory for %s has been replaced since the workspace "
			 "started; move the original back",
			 tree->overlay->destination);
}

int baseline_announce(const struct baseline *baseline, const struct tree *tree, const char *path,
		      const struct facts *host, struct error *err)
{
	struct baseline_record record = { key_of(tree, path), stamp(host, host->inode, 0),
					  .announced = 1 };

	return append(baseline, &record, 1, err);
}

int baseline_update(const struct baseline *baseline, const struct tree *tree, const char *path,
		    const struct facts *host, const struct facts *inside, struct error *err)
{
	struct baseline_record record = complete_record(tree, path, host, inside);

	return append(baseline, &record, 1, err);
}
