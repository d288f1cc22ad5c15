# Lets an agent write only its own Machine, its own Lease and the status of its own Assignments.
# A pod's machine is the node that its token is bound to. Any other host is the user flotilla:agent:NAME.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: flotilla-agent
spec:
  failurePolicy: Fail
  # With its defaults spelt out: server-side apply compares this field as a whole.
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [flotilla.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: ["*/*"]
        scope: "*"
      - apiGroups: [coordination.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [leases]
        scope: "*"
  matchConditions:
    # Still true when an overlay changes the namespace or adds a prefix or suffix to names.
    - name: from-an-agent
      expression: >-
        request.userInfo.username.matches('^system:serviceaccount:[^:]+:[^:]*flotilla-agent') ||
        'flotilla:agents' in request.userInfo.?groups.orValue([])
  variables:
    - name: machine
      expression: >-
        request.userInfo.username.startsWith('flotilla:agent:')
        ? request.userInfo.username.substring(size('flotilla:agent:'))
        : request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]
    - name: target
      expression: request.resource.resource + '/' + request.?subResource.orValue('')
    - name: subject
      expression: "oldObject == null ? object : oldObject"
  validations:
    - expression: variables.machine != ''
      reason: Forbidden
      message: an agent needs a token that is bound to a pod, or the user name flotilla:agent:MACHINE
    - expression: >-
        variables.target == 'leases/' ? variables.subject.metadata.name == 'machine-' + variables.machine :
        variables.target == 'assignments/status' ? variables.subject.spec.machine == variables.machine :
        (variables.target == 'machines/status' || variables.target == 'machines/' && request.operation != 'UPDATE') &&
        variables.subject.metadata.name == variables.machine
      reason: Forbidden
      messageExpression: >-
        'the agent of ' + variables.machine +
        ' may write only the Machine of that name, its Lease and the status of its Assignments'
    - expression: >-
        variables.target != 'machines/' || request.operation != 'CREATE' || !has(object.spec) || object.spec == {}
      reason: Forbidden
      message: an agent may not set its Machine's spec
    - expression: >-
        object == null ||
        object.metadata.?finalizers.orValue([]).all(f, oldObject != null && f in oldObject.metadata.?finalizers.orValue([]))
      reason: Forbidden
      message: an agent may not add a finalizer
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: flotilla-agent
spec:
  policyName: flotilla-agent
  validationActions: [Deny]
