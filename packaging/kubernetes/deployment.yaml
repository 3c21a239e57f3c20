apiVersion: apps/v1
kind: Deployment
metadata:
  name: cordon
  labels: {app.kubernetes.io/name: cordon, app.kubernetes.io/component: server}
spec:
  # The autoscaler sets the number of replicas.
  selector:
    matchLabels: {app.kubernetes.io/name: cordon, app.kubernetes.io/component: server}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cordon, app.kubernetes.io/component: server}
    spec:
      # procMount needs this.
      hostUsers: false
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A little more than --drain.
      terminationGracePeriodSeconds: 3660
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: cordon, app.kubernetes.io/component: server}
      containers:
        - name: cordon
          image: localhost/cordon
          args:
            - serve
            - --listen=0.0.0.0:7420
            - --profile=/etc/cordon-profile/profile.yaml
            - --key-file=/etc/cordon-keys/clients
            - --peers=cordon-replicas
            - --peer-key-file=/etc/cordon-keys/replicas
            - --drain=1h
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - {name: http, containerPort: 7420}
            - {name: peers, containerPort: 7421}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            # ../container/waivers.yaml has the reasons for these three.
            procMount: Unmasked
            appArmorProfile: {type: Unconfined}
            seccompProfile: {type: Localhost, localhostProfile: cordon/seccomp.json}
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {cpu: "4", memory: 16Gi, ephemeral-storage: 16Gi}
          # It answers once it has passed verify and the other replicas know of it.
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # A restart ends every sandbox, so this one is patient.
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
            terminationGracePeriodSeconds: 30
          volumeMounts:
            - {name: profile, mountPath: /etc/cordon-profile, readOnly: true}
            - {name: keys, mountPath: /etc/cordon-keys, readOnly: true}
            - {name: state, mountPath: /var/lib/cordon}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: profile, configMap: {name: cordon-profile}}
        - {name: keys, secret: {secretName: cordon-keys, defaultMode: 0440}}
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
