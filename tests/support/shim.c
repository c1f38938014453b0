// Preloaded into a service, this troubles the file calls below one folder and shifts the wall clock.
// `Shim` in disk.py steers it through a mapped file, so a change holds at once in every process.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ({ static void *found; (typeof(&name))(found ?: (found = dlsym(RTLD_NEXT, #name))); })

enum kind { READ, WRITE, SYNC };

// The same fields as `_Controls` in disk.py.
static volatile struct controls {
    int64_t sync_delay_us, io_delay_us, sync_hangs, io_hangs, write_errno, clock_shift_s;
    int64_t calls_troubled;
} idle, *controls = &idle;
static const char *folder;

__attribute__((constructor)) static void map_controls(void) {
    folder = strdup(getenv("SHIM_FOLDER"));
    int file = open(getenv("SHIM_CONTROLS"), O_RDWR);
    void *mapped = mmap(NULL, sizeof idle, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED) abort();
    controls = mapped;
    close(file);
}

// Whether the path is below the folder. With no path, or a relative one, the descriptor decides.
static int is_below(int descriptor, const char *path) {
    char link[32], target[PATH_MAX] = "";
    if (!path || *path != '/') {
        snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
        if (readlink(link, target, sizeof target - 1) < 0) return 0;
        path = target;
    }
    size_t length = strlen(folder);
    return !strncmp(path, folder, length) && (path[length] == '/' || !path[length]);
}

static int hangs(enum kind kind) { return controls->io_hangs || (kind == SYNC && controls->sync_hangs); }

// Whether the call must fail, after waiting as long as the disk would.
static int fails(enum kind kind, int descriptor, const char *path) {
    int64_t delay_us = controls->io_delay_us + (kind == SYNC ? controls->sync_delay_us : 0);
    int error = kind == READ ? 0 : controls->write_errno;
    if (!(delay_us || error || hangs(kind)) || !is_below(descriptor, path)) return 0;
    __sync_fetch_and_add(&controls->calls_troubled, 1);
    if (delay_us) usleep(delay_us);
    while (hangs(kind)) usleep(20000);
    if (error) errno = error;
    return error;
}

#define WRAP(type, name, parameters, arguments, kind, descriptor, path) \
    type name parameters { return fails(kind, descriptor, path) ? (type)-1 : REAL(name) arguments; }

WRAP(int, fsync, (int d), (d), SYNC, d, NULL)
WRAP(int, fdatasync, (int d), (d), SYNC, d, NULL)
WRAP(ssize_t, write, (int d, const void *b, size_t n), (d, b, n), WRITE, d, NULL)
WRAP(ssize_t, pwrite, (int d, const void *b, size_t n, off_t o), (d, b, n, o), WRITE, d, NULL)
WRAP(ssize_t, pwrite64, (int d, const void *b, size_t n, off64_t o), (d, b, n, o), WRITE, d, NULL)
WRAP(int, ftruncate64, (int d, off64_t n), (d, n), WRITE, d, NULL)
WRAP(int, mkdir, (const char *p, mode_t m), (p, m), WRITE, -1, p)
WRAP(int, rename, (const char *p, const char *q), (p, q), WRITE, -1, p)
WRAP(int, unlink, (const char *p), (p), WRITE, -1, p)
WRAP(int, unlinkat, (int d, const char *p, int f), (d, p, f), WRITE, d, p)
WRAP(ssize_t, read, (int d, void *b, size_t n), (d, b, n), READ, d, NULL)
WRAP(ssize_t, pread, (int d, void *b, size_t n, off_t o), (d, b, n, o), READ, d, NULL)
WRAP(ssize_t, pread64, (int d, void *b, size_t n, off64_t o), (d, b, n, o), READ, d, NULL)
WRAP(int, stat64, (const char *p, struct stat64 *s), (p, s), READ, -1, p)
WRAP(int, lstat64, (const char *p, struct stat64 *s), (p, s), READ, -1, p)
WRAP(int, statvfs64, (const char *p, struct statvfs64 *s), (p, s), READ, -1, p)

DIR *opendir(const char *path) { return fails(READ, -1, path) ? NULL : REAL(opendir)(path); }

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    return fails(flags & O_TRUNC ? WRITE : READ, -1, path) ? -1 : REAL(open64)(path, flags, mode);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = REAL(clock_gettime)(clock, now);
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) now->tv_sec += controls->clock_shift_s;
    return result;
}

int gettimeofday(struct timeval *restrict now, void *restrict zone) {
    int result = REAL(gettimeofday)(now, zone);
    now->tv_sec += controls->clock_shift_s;
    return result;
}

time_t time(time_t *copy) {
    time_t now = REAL(time)(NULL) + controls->clock_shift_s;
    return copy ? *copy = now : now;
}

// The kernel compares this deadline with the true clock.
int sem_timedwait(sem_t *semaphore, const struct timespec *deadline) {
    struct timespec true_deadline = {deadline->tv_sec - controls->clock_shift_s, deadline->tv_nsec};
    return REAL(sem_timedwait)(semaphore, &true_deadline);
}
