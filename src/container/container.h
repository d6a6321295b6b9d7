/* The lifecycle.  Engines match the wording of some errors: see the manual's page on engines. */
#pragma once

#include "launch/launch.h"
#include "prepare/prepare.h"
#include "protocol/result.h"
#include "state/record.h"

#define AUTO_CONTAINER __attribute__((cleanup(container_close)))
#define CONTAINER_INIT                                   \
	{                                                \
		.root_fd = -1, .dir_fd = -1, .pidfd = -1 \
	}
#define CONTAINER_START_SOCKET "gate" /* a socket in its folder, there until it is started */

enum { CONTAINER_LOCK_TIMEOUT_MS = 60000 };

struct container {
	const struct runtime *rt;
	const char *id;
	int root_fd, dir_fd;
	int pidfd; /* of init; negative unless it is alive */
	bool creating;
	bool reported; /* its monitor is known to be done with the cgroup */
	struct record record;
	struct record_init init;
};

/* Has a foreground container to itself once its program runs.  The wait for the end follows. */
struct attendant {
	void (*attend)(struct attendant *self, struct container *c, const struct launch *launch);
};

/* Brings processes back from a checkpoint, in place of a launch. */
struct restorer {
	int (*check)(struct restorer *self, const struct runtime *rt,
		     const struct preparation *prep, bool detach, struct error *err);
	int (*run)(struct restorer *self, const struct container *c, struct launch *launch,
		   struct error *err);
};

/* How the caller of create, run or exec wants to be attached to the process. */
struct attachment {
	const char *console_socket, *pidfd_socket, *pid_file;
	bool detach;
	bool keep;                   /* `run` leaves the container when it ends */
	const int *capture_fds;      /* NULL, or two files to take its stdout and stderr */
	struct restorer *restore;    /* NULL, or the checkpoint that `run` resumes */
	const char *digest;          /* of its configuration, for its report; may be NULL */
	struct attendant *attendant; /* may be NULL */
};

/* How a process that ran in the foreground ended. */
struct outcome {
	int status;           /* as a shell shows it */
	struct result result; /* untouched if it had no monitor */
	int *scratch_fds;     /* if set by the caller, it is handed the launch's two */
	bool cannot_run;      /* set on failure, if the program itself was at fault */
};

/* container.c.  Commands that only look take no lock, so a hook may call them. */

enum container_access { CONTAINER_LOOK, CONTAINER_CHANGE };

int container_open(const struct runtime *rt, const char *id, enum container_access access,
		   struct container *c, struct error *err);
void container_close(struct container *c);
enum oci_status container_status(const struct container *c);
struct oci_state container_state(const struct container *c);

/* create.c */

int container_create(const struct runtime *rt, const char *id, struct preparation *prep,
		     const struct attachment *attachment, struct error *err);

/* Unless detached, it waits for the end, and then deletes the container. */
int container_run(const struct runtime *rt, const char *id, struct preparation *prep,
		  const struct attachment *attachment, struct outcome *outcome, struct error *err);

/* start.c */

int container_start(struct container *c, struct error *err);

/* exec.c */

struct exec_request {
	struct oci_process process; /* what it leaves out is the container's */
	struct attachment attachment;
	const char *sub_cgroup;
	int preserved_fds;
	bool ignore_paused;
	uint64_t timeout_ms, memory; /* as asked, or 0; afterwards as applied */
};

/* Returns the process's status, or 0 if it is detached. */
int container_exec(struct container *c, struct exec_request *request, struct error *err);

/* control.c */

int container_kill(const struct container *c, int signal, bool all, struct error *err);
int container_freeze(const struct container *c, bool frozen, struct error *err);

/* update.c.  What `asked` leaves out or gives as 0 stays as it is. */

int container_update(struct container *c, const struct oci_resources *asked, struct error *err);

/* delete.c */

int container_delete(const struct runtime *rt, const char *id, bool force, struct error *err);

/* The rest is for the files of this folder. */

/* Opens the folder, and then loads what is in it. */
int container_find(const struct runtime *rt, const char *id, struct container *c,
		   struct error *err);
int container_load_init(struct container *c, struct error *err);

/* Adds to c->init what tells its process from a later one with that pid, and writes it. */
int container_save_init(struct container *c, int pidfd, struct error *err);

/* Its absolute path, which names it in claims; or NULL. */
const char *container_folder(const struct container *c, struct error *err);

/* Fails with the wording that engines take for "it has ended already". */
int container_require_alive(const struct container *c, struct error *err);

/* Fills in what a launch needs to know about its container. */
void container_describe(const struct container *c, struct launch *launch);

/* Runs a waiting init and gives up the lock. */
int container_release(struct container *c, struct launch *launch, struct error *err);

/* Takes the lock, ends and removes all that was made, and runs the poststop hooks. */
int container_destroy(struct container *c, struct error *err);

int attachment_check(const struct attachment *attachment, const struct plan_process *process,
		     struct error *err);
int attachment_make(const struct attachment *attachment, const struct launch *launch,
		    struct error *err);
