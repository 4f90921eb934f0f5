#include "os/background.h"

#include <pthread/qos.h>

void tt_work_in_background(void) {
    pthread_set_qos_class_self_np(QOS_CLASS_UTILITY, 0);
}
