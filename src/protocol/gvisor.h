/* What sbx-gvisor and sbx-enter agree on.  The paths are inside gVisor. */
#pragma once

#define ENTER_PROGRAM "/dev/.sbx-enter"
#define ENTER_FILTER_DIR "/dev/.sbx-brief" /* read-only: the files of ENTER_FILTERS */
#define ENTER_STATUS_DIR \
	"/dev/.sbx-news" /* the file ENTER_STATUS, which the workload can write too */

#define ENTER_FILTERS                           \
	{                                       \
		"first-filter", "second-filter" \
	}

/* Made once init runs.  Under a reaper, it then gets the workload's status as wait() gave it. */
#define ENTER_STATUS "status"

/* In the jail: a tmpfs of a few bytes, since the workload can write to it. */
#define GVISOR_STATUS_DIR "/run/news"
