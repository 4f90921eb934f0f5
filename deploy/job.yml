# A Kubernetes Job that measures a service against an SLO, and fails if that is missed. It was never run on a cluster.
#   kubectl apply -f deploy/job.yml && kubectl logs --follow job/tokentail
apiVersion: batch/v1
kind: Job
metadata:
  name: tokentail
spec:
  backoffLimit: 0 # a missed SLO is a result, and trying again would hide it
  activeDeadlineSeconds: 1800
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: tokentail
          image: tokentail:0.2.0 # built from deploy/Containerfile, and pushed to your own registry
          args:
            - run
            - http://vllm:8000
            - --wait=5m
            - --concurrency=16
            - --requests=200
            - --slo=ttft.p95<1s,tpot.p95<50ms
            - --output=/runs/run.jsonl
          resources:
            # No CPU limit: a throttled client reads late, and its run is then marked as untrusted.
            requests: {cpu: "1", memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: runs, mountPath: /runs}
      volumes:
        - name: runs
          emptyDir: {} # use a persistentVolumeClaim to keep the run file for `why` and `report`
