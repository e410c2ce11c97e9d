# kubectl apply -k deploy/kubernetes/mlu
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - path: card.yaml
images:
  - name: digit-server-mlu
    newName: digit-server-mlu  # where you pushed it
    newTag: 1.0.0
