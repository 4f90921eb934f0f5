#include "os/darwin_frameworks.h"

#include <dlfcn.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>

void *tt_framework_symbol(const char *framework, const char *symbol) {
    char path[128];
    snprintf(path, sizeof path, "/System/Library/Frameworks/%s.framework/%s", framework, framework);
    void *library = dlopen(path, RTLD_LAZY);
    return library ? dlsym(library, symbol) : NULL;
}

/* On arm64, objc_msgSend must be called with the very type of the method. */
typedef struct {
    void *(*class_named)(const char *), *(*selector)(const char *), *send;
} runtime;

/* Foundation brings the runtime with it. */
static bool load_runtime(runtime *objc) {
    objc->class_named = (void *(*)(const char *))tt_framework_symbol("Foundation", "objc_getClass");
    objc->selector = (void *(*)(const char *))tt_framework_symbol("Foundation", "sel_registerName");
    objc->send = tt_framework_symbol("Foundation", "objc_msgSend");
    return objc->class_named && objc->selector && objc->send;
}

#define SEND(objc, type, receiver, name)                                                                     \
    ((type(*)(void *, void *))(objc).send)(receiver, (objc).selector(name))

/* A message to nil answers 0. */
static bool responds(const runtime *objc, void *receiver, const char *name) {
    return ((signed char (*)(void *, void *, void *))objc->send)(
        receiver, objc->selector("respondsToSelector:"), objc->selector(name));
}

double tt_low_power_mode(void) {
    runtime objc;
    if (!load_runtime(&objc)) return NAN;
    void *info = SEND(objc, void *, objc.class_named("NSProcessInfo"), "processInfo");
    if (!responds(&objc, info, "isLowPowerModeEnabled")) return NAN;
    return SEND(objc, signed char, info, "isLowPowerModeEnabled") != 0;
}

/* Not MTLCreateSystemDefaultDevice, which gives nothing to a program that has not loaded CoreGraphics. */
double tt_metal_working_set_bytes(void) {
    runtime objc;
    void *(*copy_devices)(void) = (void *(*)(void))tt_framework_symbol("Metal", "MTLCopyAllDevices");
    if (!copy_devices || !load_runtime(&objc)) return NAN;
    void *devices = copy_devices(), *device = SEND(objc, void *, devices, "firstObject");
    double bytes = responds(&objc, device, "recommendedMaxWorkingSetSize")
                       ? (double)SEND(objc, uint64_t, device, "recommendedMaxWorkingSetSize")
                       : NAN;
    SEND(objc, void, devices, "release");
    return bytes > 0 ? bytes : NAN;
}
