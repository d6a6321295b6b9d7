/*
 * What is stored must stay readable.  There is a sample of each version of a format, and none is
 * ever edited: a change that fails here needs a new version, and a migration.
 */
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "checkpoint/criu.h"
#include "fixture.h"
#include "seccomp/cache.h"
#include "state/record.h"
#include "state/reports.h"
#include "storage/image.h"
#include "storage/snapshot.h"

static struct file_text text_of(int dir_fd, const char *path)
{
	struct file_text text = { 0 };

	MUST(file_read(arena, dir_fd, path, 1 << 20, &text, err));
	return text;
}

static const char *sample(const char *name)
{
	return text_of(AT_FDCWD, FORMAT(SAMPLES "%s", name)).data;
}

static void put(const char *name, const char *text)
{
	scratch_write(name, text, strlen(text));
}

/* Whatever else a later release has changed, and wherever it puts its version. */
static const char later[] = "{\"new\": 1, \"created\": [], \"profiles\": [], \"profile\": [], "
			    "\"pid\": [], \"version\": 2}";

/* Every value of `old` is in `now`, at the same place. */
static void check_kept(const struct json_node *old, const struct json_node *now, const char *key)
{
	CHECK(old->type == now->type && text_equal(old->text, now->text), "%s is changed", key);

	const struct json_node *match = now->child;
	for (const struct json_node *item = old->child; item; item = item->next) {
		if (item->key)
			for (match = now->child; match && !text_equal(match->key, item->key);)
				match = match->next;
		CHECK(match, "%s is lost", item->key ?: key);
		check_kept(item, match, item->key ?: key);
		match = match->next;
	}
}

static void check_saved_as_read(const char *name)
{
	struct json_document old, new;
	struct file_text saved = text_of(scratch_fd(), name);

	MUST(document_of(sample(name), strlen(sample(name)), &old));
	MUST(document_of(saved.data, saved.size, &new));
	check_kept(old.root, new.root, name);
}

static void check_saved_profile(const struct profile *profile)
{
	assert_true(profile->hardened && profile->sealed_network && profile->root == ROOT_OVERLAY);
	assert_true(profile->allow == FILTER_PTRACE && profile->tenant_controls == TENANT_USERS);
	assert_int_equal(profile->capabilities, profile_builtin("build")->capabilities);
	assert_int_equal(profile->isolation, ISOLATION_GVISOR);
	assert_int_equal(profile->limits.of[LIMIT_MEMORY], 1 << 20);
	assert_int_equal(profile->limits.of[LIMIT_EXEC_MEMORY], 13);
	assert_int_equal(profile->max_limits.of[LIMIT_PIDS], 14);
}

TEST(formats_of_a_container)
{
	struct record record;
	struct record_init init;

	put("state.json", sample("state.json"));
	put("init.json", sample("init.json"));
	MUST(record_load(arena, scratch_fd(), &record, err));
	MUST(record_load_init(arena, scratch_fd(), &init, err));
	check_saved_profile(&record.profile);
	assert_true(record.owner == 1000 && record.cgroup.dirs.count == 2);
	assert_true(init.pid == 7 && init.start_time == 8 && init.cgroup.dirs.items[0].made == 2);

	MUST(record_save(arena, scratch_fd(), &record, err));
	MUST(record_save_init(arena, scratch_fd(), &init, err));
	check_saved_as_read("state.json");
	check_saved_as_read("init.json");

	put("state.json", later);
	put("init.json", later);
	REFUSED(record_load(arena, scratch_fd(), &record, err), ENOTSUP, "version 2");
	REFUSED(record_load_init(arena, scratch_fd(), &init, err), ENOTSUP, "version 2");
}

TEST(formats_of_a_checkpoint)
{
	struct criu_manifest manifest = { 0 };

	MUST(criu_load_manifest(arena, SAMPLES, &manifest, err));
	check_saved_profile(&manifest.profile);
	MUST(criu_save_manifest(arena, scratch_path(""), &manifest, err));
	check_saved_as_read("sbx.json");

	put("sbx.json", later);
	REFUSED(criu_load_manifest(arena, scratch_path(""), &(struct criu_manifest){ 0 }, err),
		EINVAL, "from a later sbx-runtime");
}

TEST(formats_of_a_snapshot)
{
	snapshots list = { 0 };
	struct snapshot first = { 0 }, second = { 0 };

	MUST(mkdirat(scratch_fd(), ".files-a", 0700));
	MUST(symlinkat(".files-a", scratch_fd(), "base"));
	put(".files-a/snapshot.json", sample("snapshot.json"));
	MUST(snapshot_list(arena, scratch_path(""), &list, err));
	assert_true(list.count == 1 && list.items[0].bytes == 4096);
	assert_string_equal(list.items[0].created, "2001-02-03T04:05:06Z");
	AUTO_FD int fd = snapshot_lock(arena, scratch_path(""), "base", &first, err);
	MUST(fd);
	assert_int_equal(snapshot_layers(arena, &first, "/tmp").count, 1);

	put(".files-a/snapshot.json", "{\"version\": 2, \"created\": \"then\", \"bytes\": 1, "
				      "\"parents\": [\".files-b\", \".files-c\"]}");
	AUTO_FD int second_fd = snapshot_lock(arena, scratch_path(""), "base", &second, err);
	MUST(second_fd);
	string_list layers = snapshot_layers(arena, &second, "/tmp");
	assert_string_equal(text_join(arena, layers.items, layers.count, " "),
			    ".files-a/tmp .files-b/tmp .files-c/tmp");

	put(".files-a/snapshot.json", "{\"version\": 3}");
	REFUSED(snapshot_lock(arena, scratch_path(""), "base", &(struct snapshot){ 0 }, err),
		EINVAL, "from a later sbx-runtime");
}

TEST(formats_of_a_snapshot_of_an_image)
{
	struct snapshot snapshot = { 0 };

	MUST(mkdirat(scratch_fd(), ".files-a", 0700));
	MUST(symlinkat(".files-a", scratch_fd(), "base"));
	put(".files-a/snapshot.json", sample("snapshot-2.json"));
	AUTO_FD int fd = snapshot_lock(arena, scratch_path(""), "base", &snapshot, err);
	MUST(fd);
	assert_true(snapshot.bytes == 8192 && snapshot.largest == 4096 && snapshot.has_image_files);
	assert_string_equal(snapshot.image, repeat("a", 64));
	string_list layers = snapshot_layers(arena, &snapshot, SNAPSHOT_ROOT);
	assert_string_equal(text_join(arena, layers.items, layers.count, " "),
			    ".files-a/root .files-b/root");
}

TEST(formats_of_the_image_store)
{
	const char *dir = scratch_path(""), *id = repeat("a", 64), *layer_id = repeat("b", 64);
	const char *const directories[] = { "names",
					    "images",
					    "layers",
					    "tmp",
					    FORMAT("images/%s", id),
					    FORMAT("layers/%s", layer_id) };
	struct image image = { 0 };
	struct image_layer layer = { 0 };
	image_names names = { 0 };
	string_list unused = { 0 };

	ARRAY_EACH(name, directories)
		MUST(mkdirat(scratch_fd(), *name, 0700));
	put("store.json", sample("image-store.json"));
	put("names/a172cedcae47474b615c54d510a5d84a8dea3032e958587430b413538be3f333",
	    sample("image-name.json"));
	put(FORMAT("images/%s/image.json", id), sample("image.json"));

	MUST(image_list(arena, dir, &names, err));
	assert_true(names.count == 1 && names.items[0].bytes == 10240);
	assert_string_equal(names.items[0].pulled, "2001-02-03T04:05:06Z");
	MUST(image_sweep(arena, dir, true /* dry */, &unused, err));
	assert_int_equal(unused.count, 0);
	AUTO_FD int fd = image_lock(arena, dir, "app:latest", &image, err);
	MUST(fd);
	assert_true(image.layers.count == 1 && text_equal(image.layers.items[0], layer_id));
	CONTAINS("image.json", encode(&image_settings_schema, &image.settings),
		 "'Env':['A=1'] && 'Entrypoint':['sh'] && 'Cmd':['-c','id'] && 'User':'app' && "
		 "'WorkingDir':'/home'");
	MUST(decode(sample("image-layer.json"), &image_layer_schema, &layer));
	assert_true(layer.bytes == 10240 && text_equal(layer.blob, repeat("c", 64)));

	put("store.json", later);
	REFUSED(image_list(arena, dir, &names, err), EINVAL, "from a later sbx-runtime");
}

TEST(formats_of_the_policy)
{
	struct policy policy;

	MUST(policy_of(sample("policy.json"), &policy));
	assert_true(text_equal(policy.default_profile, "tenants") && policy.selectable.count == 2);
	CONTAINS(
		"ci", encode(&profile_schema, &policy.profiles.items[0]),
		"'memory_bytes':2147483648,'cpu_thousandths':1500,'pids':1024,'timeout_ms':600000} "
		"&& 'cpu_time_ms':60000 && 'allow':['ptrace','32-bit'] && 'proxy' && 'apt'");
	CONTAINS("tenants", encode(&profile_schema, &policy.profiles.items[1]),
		 "'root':'overlay' && 'speculation' && 'exec_timeout_ms':30000 && 'disk_iops':100");
	REFUSED(policy_of(later, &policy), EINVAL, "reads version 1 only");
}

TEST(formats_of_the_reports)
{
	static char ring[3 * 16384];
	const char *text = NULL;

	memcpy(ring, "sbx-reports 1 2\n", 17);
	memcpy(ring + 16384, "a\nolder", 8);
	memcpy(ring + 32768, "a\nnewer", 8);
	scratch_write("reports", ring, sizeof ring);
	MUST(reports_find(arena, scratch_path(""), "a", &text, err));
	assert_string_equal(text, "newer");

	put("reports", "sbx-reports 2 other\n");
	REFUSED(reports_find(arena, scratch_path(""), "a", &text, err), ENOTSUP, "later");
	REFUSED(reports_add(scratch_path(""), "a", "{}", err), ENOTSUP, "later");
	assert_string_equal(text_of(scratch_fd(), "reports").data, "sbx-reports 2 other\n");
}

/* An entry is only for the release that wrote it, so there is no sample to keep. */
TEST(formats_of_the_filter_cache)
{
	struct oci_seccomp seccomp = { .default_action = SECCOMP_RET_ALLOW };
	struct filter filter;

	MUST(filter_compile_cached(arena, scratch_path(""), &seccomp, true, &filter, err));
	AUTO_DIR DIR *dir = file_open_dir(scratch_fd(), ".");
	const char *name = FORMAT("%s", file_next_entry(dir)->d_name);
	struct file_text ours = text_of(scratch_fd(), name), other = text_of(scratch_fd(), name);

	const char mark[] = " " PACKAGE_VERSION " ";
	char *version = memmem(other.data, other.size, mark, strlen(mark));
	assert_non_null(version);
	version[-1]++;
	scratch_write(name, other.data, other.size);
	MUST(filter_compile_cached(arena, scratch_path(""), &seccomp, true, &filter, err));
	assert_memory_equal(text_of(scratch_fd(), name).data, ours.data, ours.size);
}
