//go:build cgo
// +build cgo

#include <pthread.h>
#include <unistd.h>

#include "_cgo_export.h"

static void *run(void *unused) {
	for (int i = 0; i < 3; i++) {
		callback();
		usleep(1000);
	}
	return NULL;
}

void callFromNewThread(void) {
	pthread_t thread;
	pthread_create(&thread, NULL, run, NULL);
	pthread_join(thread, NULL);
}
