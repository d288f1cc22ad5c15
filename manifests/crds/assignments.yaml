# Generated from src/crd by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: assignments.flotilla.dev
  annotations:
    flotilla.dev/format: "1"
spec:
  group: flotilla.dev
  scope: Cluster
  names:
    kind: Assignment
    listKind: AssignmentList
    plural: assignments
    singular: assignment
    shortNames:
      - fla
    categories:
      - flotilla
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      selectableFields:
        - jsonPath: .spec.machine
        - jsonPath: .spec.unit
        - jsonPath: .spec.unitName
      additionalPrinterColumns:
        - name: Unit
          type: string
          jsonPath: .spec.unitName
        - name: Machine
          type: string
          jsonPath: .spec.machine
        - name: Desired
          type: string
          jsonPath: .spec.desiredState
        - name: Outcome
          type: string
          jsonPath: .status.outcome
        - name: Active
          type: string
          jsonPath: .status.activeState
        - name: Sub
          type: string
          jsonPath: .status.subState
        - name: Restarts
          type: integer
          jsonPath: .status.restarts
        - name: Reason
          type: string
          jsonPath: .status.reason
        - name: Revision
          type: string
          jsonPath: .status.revision
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: One instance of a Unit on one machine. The scheduler writes its spec, the machine's agent its status.
          type: object
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: What is wanted.
              type: object
              required:
                - machine
                - unit
                - unitName
                - revision
                - desiredState
                - onMachineLoss
              properties:
                machine:
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  description: Where the instance runs. Immutable.
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: is immutable
                unit:
                  type: string
                  description: The Unit's `metadata.name`.
                unitName:
                  type: string
                  description: The instance's systemd name.
                revision:
                  type: string
                  description: The Revision to run.
                desiredState:
                  type: string
                  enum:
                    - launched
                    - loaded
                    - inactive
                  description: "`inactive` retires the Assignment for good: the agent unloads the unit and confirms."
                restart:
                  description: Each new value restarts the unit once.
                  type: string
                reload:
                  description: Each new value reloads the unit once, if it runs.
                  type: string
                reloadsFiles:
                  description: A revision that changes only `files` is reloaded, not restarted.
                  type: boolean
                stop:
                  description: A user has stopped it, so no other unit pulls it in. Each new value ends its process once.
                  type: string
                moving:
                  description: It is retired in order to run elsewhere, so a job that runs may end first.
                  type: boolean
                ticksSince:
                  description: "For a timer that has moved: its ticks up to this time are done, and a later one that it missed is due."
                  type: string
                lastTrigger:
                  description: "For a timer that has moved: when it last fired."
                  type: string
                run:
                  description: Each new value runs a loaded job once.
                  type: string
                staged:
                  description: Write a new revision, but leave the running process until `restart` changes.
                  type: boolean
                resumes:
                  description: It was running, and is only `loaded` until its dependencies serve.
                  type: boolean
                suspended:
                  description: Report on the unit, but do not touch it.
                  type: boolean
                global:
                  description: One of the copies of a global unit.
                  type: boolean
                machineOf:
                  description: Units that it shares the machine with.
                  type: array
                  items:
                    type: string
                conflicts:
                  description: Globs of units that may not share the machine.
                  type: array
                  items:
                    type: string
                replaces:
                  description: Globs of units that must leave the machine.
                  type: array
                  items:
                    type: string
                resources:
                  description: Its claim on the machine's capacity.
                  type: object
                  required:
                    - cpuMillis
                    - memoryBytes
                  properties:
                    cpuMillis:
                      type: integer
                      minimum: 0
                      description: Thousandths of a core.
                      format: int64
                    memoryBytes:
                      type: integer
                      minimum: 0
                      description: Bytes of memory.
                      format: int64
                    diskBytes:
                      description: Bytes of disk.
                      type: integer
                      minimum: 0
                      format: int64
                  x-kubernetes-preserve-unknown-fields: true
                ports:
                  description: The ports that it claims on the machine.
                  type: array
                  items:
                    type: integer
                    format: int64
                paths:
                  description: The host files that it claims on the machine.
                  type: array
                  items:
                    type: string
                trial:
                  description: "For a drop-in: how its host judges a change, before it keeps or undoes it."
                  type: object
                  required:
                    - minReadySeconds
                    - deadlineSeconds
                  properties:
                    minReadySeconds:
                      type: integer
                      minimum: 0
                      description: How long the unit must serve before the change is kept.
                      format: int64
                    deadlineSeconds:
                      type: integer
                      minimum: 1
                      description: How long it may take to begin to.
                      format: int64
                  x-kubernetes-preserve-unknown-fields: true
                shutdownDelaySeconds:
                  description: As in the Unit.
                  type: integer
                  minimum: 0
                  maximum: 3600
                  format: int64
                keepArtifacts:
                  description: Artifacts of earlier revisions that stay in the cache, for a revert.
                  type: array
                  items:
                    type: string
                secretsVersion:
                  description: The version of the revision's secrets. New values restart the unit.
                  type: string
                sealedTo:
                  description: The machine's key for which `sealed` was made.
                  type: string
                sealed:
                  description: The secrets' values, which only that key opens.
                  type: string
                onMachineLoss:
                  type: string
                  enum:
                    - move
                    - fence
                    - wait
                  description: The strictest policy in its group.
                fenceGraceSeconds:
                  description: "Present when fenced: how long after the lease runs out its processes are killed."
                  type: integer
                  minimum: 1
                  format: int64
                persistent:
                  description: Keep it on disk and enabled.
                  type: boolean
                maxFailures:
                  description: The agent retries a failed unit until it has failed this often.
                  type: integer
                  format: int64
                renamedTo:
                  description: It is retired to make way for the instance of this name.
                  type: string
                stopSeen:
                  description: The value of `flotilla.dev/stop` that it has accounted for.
                  type: string
                removalPace:
                  description: The Unit's `paceDelete`, which must outlast the Unit.
                  type: object
                  required:
                    - maxUnavailable
                    - deadlineSeconds
                  properties:
                    maxUnavailable:
                      type: string
                      description: A count or a percentage, as in the Unit.
                    deadlineSeconds:
                      type: integer
                      description: How long one stop may hold up the next.
                      format: int64
                  x-kubernetes-preserve-unknown-fields: true
                succeeds:
                  description: The UID of the Assignment that this one may overlap with during a move.
                  type: string
                binding:
                  description: "Under `onMachineLoss: wait`, the host that it is bound to."
                  type: object
                  required:
                    - machineID
                    - machineUID
                  properties:
                    machineID:
                      type: string
                      description: No other host may start it, even under the same name.
                    machineUID:
                      type: string
                      description: The UID of the Machine, whose deletion ends the binding.
                    since:
                      description: Identifies the binding. Absent if only another member of its group has one.
                      type: integer
                      minimum: 0
                      maximum: 253402300799999
                      format: int64
                    releaseSeen:
                      description: The value of `flotilla.dev/release` that ended an earlier binding.
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
                adopted:
                  description: It was taken from the report of an agent that distrusted the store.
                  type: object
                  required:
                    - hold
                  properties:
                    hold:
                      type: string
                      description: The token of its machine's hold. While that lasts, it stays as the host had it.
                    restarted:
                      description: Values of `restart` that count as carried out.
                      type: array
                      items:
                        type: string
                    awaits:
                      description: What its Unit asks for, once the store is accepted.
                      type: string
                      enum:
                        - stop
                        - change
                  x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-preserve-unknown-fields: true
            status:
              description: What was last observed.
              type: object
              required:
                - observedGeneration
                - bootID
                - outcome
              properties:
                observedGeneration:
                  type: integer
                  description: The generation that this status describes.
                  format: int64
                bootID:
                  type: string
                  description: The boot in which it was observed.
                outcome:
                  type: string
                  enum:
                    - Pending
                    - Ready
                    - Failed
                    - Refused
                    - Unloaded
                  description: "`Ready`: in the desired state. `Refused`: it cannot run on this machine. `Unloaded`: stopped and removed."
                reason:
                  description: The cause, as one CamelCase word.
                  type: string
                message:
                  description: The cause, for people.
                  type: string
                revision:
                  description: The revision that runs. It lags the spec while a new one is staged or rejected.
                  type: string
                restart:
                  description: The last restart request that was carried out.
                  type: string
                reload:
                  description: The last reload request that was carried out.
                  type: string
                secretsVersion:
                  description: The version of the secrets that it was started with.
                  type: string
                stop:
                  description: The last stop request that was carried out.
                  type: string
                ticksSince:
                  description: "For a timer, where a successor's ticks begin: the `ticksSince` of the next Assignment."
                  type: string
                lastTrigger:
                  description: When the timer last fired, here or on an earlier machine.
                  type: string
                loadState:
                  description: systemd's load state.
                  type: string
                activeState:
                  description: systemd's active state.
                  type: string
                subState:
                  description: systemd's sub-state.
                  type: string
                result:
                  description: systemd's result, after a failure or a job.
                  type: string
                exitStatus:
                  description: The exit status or signal of the command that failed, or of a job.
                  type: integer
                  format: int64
                failures:
                  description: Failures in a row of this revision on this machine.
                  type: integer
                  format: int64
                serving:
                  description: "For a unit that is active: whether it passes its probes and is in no crash loop."
                  type: boolean
                ports:
                  description: The number of each port of the revision that runs.
                  type: object
                  additionalProperties:
                    type: integer
                    minimum: 1
                    maximum: 65535
                    format: int64
                  x-kubernetes-validations:
                    - rule: self.all(key, key.matches(r'^[a-z]([-a-z0-9]*[a-z0-9])?$'))
                      message: each key must match ^[a-z]([-a-z0-9]*[a-z0-9])?$
                  maxProperties: 64
                leaving:
                  description: It is about to stop, so it is in no list of endpoints.
                  type: boolean
                restarts:
                  description: Restarts of this revision in this boot that no user asked for.
                  type: integer
                  format: int64
                lastCrash:
                  description: The cause of the last failure that a restart followed.
                  type: string
                warnings:
                  description: Lines that this host's systemd ignores, and probes that cannot run.
                  type: array
                  items:
                    type: string
                bound:
                  description: The host has noted `spec.binding` on its disk.
                  type: boolean
                job:
                  description: A job's record.
                  type: object
                  required:
                    - digest
                    - state
                  properties:
                    digest:
                      type: string
                      description: Identifies what was run.
                    restart:
                      description: The restart request that it answered.
                      type: string
                    state:
                      type: string
                      enum:
                        - Started
                        - Succeeded
                        - Failed
                      description: "`Started` is stored before the job starts, so it never runs twice."
                  x-kubernetes-preserve-unknown-fields: true
                lastRun:
                  description: The last run of a job or a triggered service that has ended.
                  type: object
                  required:
                    - result
                  properties:
                    result:
                      type: string
                      enum:
                        - Succeeded
                        - Skipped
                        - Failed
                      description: "`Skipped`: a Condition kept it from running."
                    startTime:
                      description: When it began, if that is known.
                      type: string
                    endTime:
                      description: When it ended, if that is known.
                      type: string
                    message:
                      description: Why it failed.
                      type: string
                    exitStatus:
                      description: The exit status or signal of the command that ended it.
                      type: integer
                      format: int64
                    triggered:
                      description: It was started by a trigger or on request, and not by being launched.
                      type: boolean
                  x-kubernetes-preserve-unknown-fields: true
                runningSince:
                  description: When the run that is under way began.
                  type: string
                lastSuccessTime:
                  description: When a run last ended well.
                  type: string
                nextElapse:
                  description: When the timer, or the job's timer, next fires.
                  type: string
                runRequest:
                  description: What became of the last `flotilla run`.
                  type: object
                  required:
                    - token
                    - state
                  properties:
                    token:
                      type: string
                      description: The value of the annotation `flotilla.dev/run`.
                    state:
                      type: string
                      enum:
                        - Waiting
                        - Started
                        - Succeeded
                        - Failed
                      description: "`Started` is stored before the job starts, so it never runs twice."
                    message:
                      description: What it waits for, or how it ended.
                      type: string
                    exitStatus:
                      description: The exit status or signal of the command that ended it.
                      type: integer
                      format: int64
                  x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-preserve-unknown-fields: true
