/* The entries of a record's `weaknesses` that its readers tell apart. */
#pragma once

/* The entry of a job with no cgroup starts with this. */
#define NO_CGROUP "no cgroup"
/* The whole entry of a job in whose folder one of these appeared while it ran. */
#define LATE_CREDENTIAL                                                                            \
    "a credential file or a socket appeared on the host while the job ran, and the job may have "  \
    "read it"
/* The whole entry of a job that has a cache. */
#define WATCHED_CACHE "only a watchdog holds the cap on a cache while its job runs"
/* The whole entry of a job whose scratch is on disk. */
#define WATCHED_DISK                                                                               \
    "the job's files are on disk, where only a watchdog holds the disk and inodes limits; "        \
    "--scratch memory makes them exact"
