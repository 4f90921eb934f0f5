#include "measure/plan_media.h"

bool tt_plan_media(tt_workload *workload, const tt_load *load, tt_protocol_load *described, tt_error *err) {
    (void)workload, (void)described;
    return !(load->images || load->audio || load->inputs) ||
           tt_fail(err, "leave it out", "this build sends only text");
}

void tt_plan_media_free(tt_workload *workload) {
    workload->media = NULL;
}
