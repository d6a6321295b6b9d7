/* What the runtime keeps on disk, and what its gateway tells it. */
#include <linux/seccomp.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "checkpoint/criu.h"
#include "fuzz.h"
#include "protocol/gateway.h"
#include "protocol/result.h"
#include "seccomp/cache.h"
#include "state/record.h"
#include "state/reports.h"
#include "storage/snapshot.h"

static const char *text_of(const char *name)
{
	struct file_text text = { 0 };

	MUST(file_read(arena, scratch_fd(), name, 1 << 20, &text, err));
	return text.data;
}

/* `delete` kills and removes through these. */
static void check_cgroup(const struct cgroup *cgroup)
{
	LIST_EACH(dir, cgroup->dirs) {
		const char *path = path_clean(arena, dir->path);

		CHECK(path_within(path, CGROUP_ROOT) && !text_equal(path, CGROUP_ROOT),
		      "%s is taken for a container's cgroup", dir->path);
	}
}

static void read_record(const char *data, size_t size)
{
	struct record record;

	scratch_write("state.json", data, size);
	if (record_load(arena, scratch_fd(), &record, err) < 0) {
		CHECK(!record.bundle && !record.cgroup.dirs.count, "half a record is left");
		return;
	}
	check_cgroup(&record.cgroup);
	MUST(record_save(arena, scratch_fd(), &record, err));
	const char *saved = text_of("state.json");
	MUST(record_load(arena, scratch_fd(), &record, err));
	MUST(record_save(arena, scratch_fd(), &record, err));
	CHECK(text_equal(text_of("state.json"), saved), "%s changes when it is saved", saved);
}

static void read_init(const char *data, size_t size)
{
	struct record_init init;

	scratch_write("init.json", data, size);
	if (record_load_init(arena, scratch_fd(), &init, err) == 0) {
		CHECK(init.pid > 0, "pid %d would signal others", init.pid);
		check_cgroup(&init.cgroup);
	}
}

static void read_snapshots(const char *data, size_t size)
{
	struct criu_manifest manifest = { 0 };
	snapshots list = { 0 };

	scratch_write("sbx.json", data, size);
	if (criu_load_manifest(arena, scratch_path(""), &manifest, err) == 0) {
		MUST(criu_save_manifest(arena, scratch_path(""), &manifest, err));
		MUST(criu_load_manifest(arena, scratch_path(""), &(struct criu_manifest){ 0 },
					err));
	}

	if (mkdirat(scratch_fd(), "snapshots", 0700) == 0) {
		MUST(mkdirat(scratch_fd(), "snapshots/.files-a", 0700));
		MUST(symlinkat(".files-a", scratch_fd(), "snapshots/a"));
	}
	scratch_write("snapshots/.files-a/snapshot.json", data, size);
	if (snapshot_list(arena, scratch_path("snapshots"), &list, err) == 0)
		LIST_EACH(snapshot, list)
			CHECK(snapshot->created, "a snapshot has no date");
}

/* Whatever the file held, a new report is found again, unless a later release owns the file. */
static void read_reports(const char *data, size_t size)
{
	const char *text = NULL;

	scratch_write("reports", data, size);
	int result = reports_add(scratch_path(""), "id", "report", err);
	if (result == -ENOTSUP)
		return;
	MUST(result);
	MUST(reports_find(arena, scratch_path(""), "id", &text, err));
	CHECK(text_equal(text, "report"), "the report became %s", text);
}

/* The input is laid over a sound entry, which must then be passed over. */
static void read_cache(const char *data, size_t size)
{
	struct oci_seccomp seccomp = { .default_action = SECCOMP_RET_ALLOW };
	struct filter first, second;
	struct file_text entry = { 0 };

	MUST(filter_compile_cached(arena, scratch_path("cache"), &seccomp, true, &first, err));
	AUTO_DIR DIR *dir = file_open_dir(scratch_fd(), "cache");
	const char *name = FORMAT("cache/%s", file_next_entry(dir)->d_name);
	MUST(file_read(arena, scratch_fd(), name, 1 << 20, &entry, err));
	for (size_t i = 0; i < size && i < entry.size; i++)
		entry.data[i] = (char)(entry.data[i] ^ data[i]);
	scratch_write(name, entry.data, size < entry.size && size % 2 ? size : entry.size);

	MUST(filter_compile_cached(arena, scratch_path("cache"), &seccomp, true, &second, err));
	CHECK(first.length == second.length &&
		      memcmp(first.code, second.code, first.length * sizeof *first.code) == 0,
	      "a damaged filter is used");
}

static void read_events(const char *data, size_t size)
{
	const size_t step = sizeof(struct egress_event);
	struct result result = RESULT_INIT;
	int ends[2];

	MUST(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	AUTO_FD int gateway_fd = ends[0], monitor_fd = ends[1];
	for (size_t at = 0; at + step <= size; at += step) {
		struct egress_event event;
		struct tally tally;

		memcpy(&event, data + at, step);
		event.host[TRAFFIC_MAX_HOST] = '\0';
		MUST(gateway_send_event(gateway_fd, &event, err));
		if (gateway_receive_event(arena, monitor_fd, &tally, &(bool){ false }, err) > 0)
			traffic_add(arena, &result.traffic, &tally);
	}

	struct json_writer *out = json_begin(JSON_COMPACT);
	json_open_object(out, NULL);
	result_put(out, &result);
	json_close_object(out);
	fuzz_expect_json(json_finish(out, arena));
}

void fuzz_one(const char *data, size_t size)
{
	if (size && data[0] == '{') {
		read_record(data, size);
		read_init(data, size);
		read_snapshots(data, size);
	} else {
		read_reports(data, size);
		read_cache(data, size);
		read_events(data, size);
	}
}
