/* What the files of the monitor share. */
#pragma once

#include "monitor/monitor.h"
#include "protocol/notice.h"

enum source_kind { SOURCE_PEER, SOURCE_LISTENER, SOURCE_EXEC };

/* Something that comes and goes.  An exec is a peer until its program runs, and then its cgroup. */
struct source {
	enum source_kind kind;
	int fd; /* negative once it is done with */
	bool is_init;
	struct notice exec; /* zeros unless it is one */
	int64_t deadline_ms;
	bool ended_by_us;
};

struct watch {
	struct monitor *m;
	struct result *result;
	LIST(struct source) sources;
	LIST(struct pollfd) pollfds;
	LIST(int) disks;
	int64_t started_us;                               /* 0 until then */
	int64_t deadline_ms, cpu_check_ms, disk_check_ms; /* each 0 if there is none */
	enum verdict reason;                              /* why we ended it, if we did */
	int status;                                       /* as wait() gives it, or -1 */
	uint64_t exec_oom_kills; /* those of the container's that came during execs now over */
	int64_t exec_oom_ms;     /* when that last grew */
	int guard_fd;
	int asker_fd; /* of a NOTICE_RESUMED that awaits its answer */
	uint64_t parked_cpu_us;
};

/* monitor.c */
void watch_start_clock(struct watch *w, int64_t started_us);
void watch_end(struct watch *w, enum verdict reason);
void watch_guard(struct watch *w);

/* execs.c */
void exec_announced(struct source *source, const struct notice *notice);
void exec_begin(struct watch *w, struct source *source);
void exec_launched(struct watch *w, struct source *source);
void exec_changed(struct watch *w, struct source *source);
/* Enforces its limits, and returns when to look again, or 0. */
int64_t exec_check(struct watch *w, struct source *source, int64_t now_ms);

/* parking.c */
void parking_begin(struct watch *w, const struct source *source);
void parking_end(struct watch *w, struct source *source, const struct notice *notice);
void parking_answer(struct watch *w);

/* denials.c */
void denial_answer(struct watch *w, int listener_fd);

/* verdict.c */
void verdict_sample_disks(struct watch *w);
uint64_t verdict_cpu_us(const struct watch *w);
void verdict_measure(struct watch *w);
void verdict_decide(struct watch *w);
