/* Tests of the state directory, and of the records in it. */
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "fixture.h"
#include "state/record.h"
#include "state/store.h"
#include "json/document.h"

TEST(store_ids)
{
	const char *good[] = { "a", "A_b+c-1.2", "...", repeat("x", STORE_MAX_ID) };
	const char *bad[] = { "",    ".",   "..",  "a/b",      "../a",
			      "a b", "a\n", "a:b", "\xc3\xa9", repeat("x", STORE_MAX_ID + 1) };

	ARRAY_EACH(id, good) {
		AUTO_FD int fd = store_claim(scratch_fd(), *id, err);
		MUST(fd);
	}
	ARRAY_EACH(id, bad) {
		REFUSED(store_claim(scratch_fd(), *id, err), EINVAL, "invalid container id");
		REFUSED(store_open(scratch_fd(), *id, err), EINVAL, "invalid container id");
	}

	string_list ids = { 0 };
	scratch_write("file", "", 0);
	MUST(symlinkat("a", scratch_fd(), "link"));
	assert_true(store_open(scratch_fd(), "link", err) < 0);
	MUST(store_list(arena, scratch_fd(), &ids, err));
	assert_string_equal(text_join(arena, ids.items, ids.count, " "),
			    FORMAT("... A_b+c-1.2 a %s", good[3]));
}

TEST(store_claims_locks_and_removes)
{
	int root = scratch_fd();

	REFUSED(store_open(root, "a", err), ENOENT, "container \"a\" does not exist");
	AUTO_FD int first = store_claim(root, "a", err);
	AUTO_FD int second = store_open(root, "a", err);
	REFUSED(store_claim(root, "a", err), EEXIST, "already exists");
	assert_true(store_is_locked(second));
	REFUSED(store_lock(second, 1, err), ETIMEDOUT, "delete --force");
	store_unlock(first);
	assert_false(store_is_locked(second));

	scratch_write("a/state.json", "", 0);
	MUST(store_remove(root, "a", first, err));
	REFUSED(store_lock(second, 1, err), ENOENT, "does not exist");

	/* A late delete of the old container leaves a new one of that name alone. */
	AUTO_FD int third = store_claim(root, "a", err);
	MUST(store_remove(root, "a", second, err));
	assert_false(store_is_removed(third));
}

static struct record saved_record(void)
{
	struct record record = {
		.bundle = "/not utf-8 \xff\n\"",
		.created = "2001-02-03T04:05:06Z",
		.owner = 1000,
		.profile =
			*profile_of("'extends':'build','allow':['ptrace'],'max_limits':{'pids':9}"),
		.cgroup.mount = CGROUP_ROOT,
		.covered_mount = UINT64_MAX,
	};

	*LIST_PUSH(arena, &record.cgroup.dirs) =
		(struct cgroup_dir){ .path = CGROUP_ROOT "/a/b", .joined = true, .made = 2 };
	MUST(document_load(arena, EVERY_FIELD, &oci_config_schema, &record.config, err));
	MUST(record_save(arena, scratch_fd(), &record, err));
	return record;
}

TEST(record_round_trips)
{
	struct record record = saved_record(), back;
	struct record_init init = { .pid = 7, .start_time = UINT64_MAX, .cgroup = record.cgroup };

	MUST(record_load(arena, scratch_fd(), &back, err));
	assert_string_equal(back.bundle, record.bundle);
	assert_true(back.owner == 1000 && back.covered_mount == UINT64_MAX);
	assert_true(back.profile.hardened && back.profile.sealed_network);
	assert_int_equal(back.profile.capabilities, record.profile.capabilities);
	assert_int_equal(back.profile.allow, FILTER_PTRACE);
	assert_memory_equal(&back.profile.limits, &record.profile.limits, sizeof(struct limits));
	assert_int_equal(back.profile.max_limits.of[LIMIT_PIDS], 9);
	assert_string_equal(encode(&oci_config_schema, &back.config),
			    encode(&oci_config_schema, &record.config));

	MUST(record_save_init(arena, scratch_fd(), &init, err));
	MUST(record_load_init(arena, scratch_fd(), &init, err));
	assert_true(init.pid == 7 && init.start_time == UINT64_MAX);
	assert_true(init.cgroup.dirs.count == 1 && init.cgroup.dirs.items[0].made == 2);
}

TEST(record_damage_is_named_and_leaves_zeros)
{
	static const struct {
		const char *was, *is;
		int code;
		const char *message;
	} rows[] = {
		{ "'version':", "'version':9", ENOTSUP, "use the sbx-runtime that made" },
		{ "'hardened':", "'gardened':", EINVAL, "\"hardened\" is missing" },
		{ "/a/b'", "/../b'", EINVAL, "not a cgroup" },
		{ CGROUP_ROOT "/a/b", "/home", EINVAL, "not a cgroup" },
		{ "/a/b'", "/'", EINVAL, "not a cgroup" },
		{ "/a/b'", "//.'", EINVAL, "not a cgroup" },
		{ "{", "[", EINVAL, "delete --force" },
	};
	struct file_text text = { 0 };
	struct record record;

	REFUSED(record_load(arena, scratch_fd(), &record, err), ENOENT, "state.json");
	saved_record();
	MUST(file_read(arena, scratch_fd(), "state.json", 1 << 20, &text, err));
	ARRAY_EACH(row, rows) {
		const char *at = strstr(text.data, requote(row->was));
		CHECK(at, "no %s in the record", row->was);
		const char *damaged = FORMAT("%.*s%s%s", (int)(at - text.data), text.data,
					     requote(row->is), at + strlen(row->was));

		scratch_write("state.json", damaged, strlen(damaged));
		REFUSED(record_load(arena, scratch_fd(), &record, err), row->code, row->message);
		assert_false(record.bundle || record.cgroup.dirs.count);
	}
	for (size_t size = 0; size + 1 < text.size; size += 1 + random_below(100)) {
		scratch_write("state.json", text.data, size);
		REFUSED(record_load(arena, scratch_fd(), &record, err), EINVAL, "damaged state");
	}

	/* Signalling pid 0 or -1 would reach other processes. */
	for (int32_t pid = -1; pid <= 0; pid++) {
		struct record_init init = { .pid = pid, .cgroup.mount = CGROUP_ROOT };

		MUST(record_save_init(arena, scratch_fd(), &init, err));
		REFUSED(record_load_init(arena, scratch_fd(), &init, err), EINVAL, "pid: ");
	}
}
