# Two workers, a shared volume and TensorBoard: kubectl apply -f kubernetes.yaml
# Set both `image` lines to where you pushed the image. For more workers, change `completions`, `parallelism`
# and the list in TF_CONFIG together.

# A worker's port runs anything for anyone, so only this job's pods may reach it.
# The cluster's network plugin must enforce NetworkPolicy; without one this has no effect.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: trainer
spec:
  podSelector:
    matchLabels: {batch.kubernetes.io/job-name: trainer}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {batch.kubernetes.io/job-name: trainer}
---
# Gives each pod the name trainer-INDEX.trainer.
apiVersion: v1
kind: Service
metadata:
  name: trainer
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {batch.kubernetes.io/job-name: trainer}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: trainer-runs
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: trainer
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 12 # one lost worker ends them all, and each counts
  podFailurePolicy:
    rules:
      - action: Ignore # stopped after saving
        onExitCodes: {operator: In, values: [143]}
      - action: FailJob # bad flags or input
        onExitCodes: {operator: In, values: [2]}
  template:
    spec:
      subdomain: trainer
      restartPolicy: Never
      terminationGracePeriodSeconds: 120
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: trainer
          image: trainer:latest
          imagePullPolicy: IfNotPresent
          command: [trainer]
          args:
            - --strategy=multi_worker
            - --worker_timeout=600 # a pod may have to wait for its node, its image or its back-off
            - --logdir=/runs/mnist
            - --model=cnn
          env:
            - name: INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: TF_CONFIG
              value: >-
                {"cluster": {"worker": ["trainer-0.trainer:2222", "trainer-1.trainer:2222"]},
                "task": {"type": "worker", "index": $(INDEX)}}
          resources:
            limits: {cpu: "2", memory: 4Gi} # with the GPU image, add nvidia.com/gpu: 1
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: runs, mountPath: /runs}
      volumes:
        - name: runs
          persistentVolumeClaim: {claimName: trainer-runs}
---
# TensorBoard has no login, so it listens on localhost: kubectl port-forward deployment/tensorboard 6006
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tensorboard
spec:
  selector:
    matchLabels: {app: tensorboard}
  template:
    metadata:
      labels: {app: tensorboard}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: tensorboard
          image: trainer:latest
          imagePullPolicy: IfNotPresent
          command: [tensorboard, --logdir=/runs, --host=localhost]
          resources:
            limits: {cpu: "1", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: runs, mountPath: /runs, readOnly: true}
      volumes:
        - name: runs
          persistentVolumeClaim: {claimName: trainer-runs}
