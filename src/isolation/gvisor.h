/* What the runtime and the runner both know of gVisor's jail. */
#pragma once

/* A tmpfs of a few bytes, since the workload can write to it. */
#define GVISOR_STATUS_DIR "/run/news"
