// Who holds a member's name. Its agent's ClusterRoleBinding reserves it until there is a Cluster.
// A ConfigMap outlives both, and says who held the name last.
import api from 'api.js';
import identity from 'identity.js';

const RBAC = '/apis/rbac.authorization.k8s.io/v1';
const RECORDS = '/api/v1/namespaces/kube-system/configmaps';
const WORK_DEFINITION = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions/works.work.karmada.io';
// Annotations of the ClusterRoleBinding: the user who may write the whole Cluster once, and the one who has.
const REGISTERING = 'fedctl.io/registering', REGISTERED = 'fedctl.io/registered';

function roleName(name, suffix) {
    return `system:karmada:${name}:agent${suffix}`;
}

function annotation(obj, key) {
    return obj && (obj.metadata.annotations || {})[key];
}

function pause(milliseconds) {
    return new Promise(resolve => setTimeout(resolve, milliseconds));
}

function cluster(r, name) {
    return api.get(r, `${api.CLUSTERS}/${name}`);
}

function binding(r, name) {
    return api.get(r, `${RBAC}/clusterrolebindings/${roleName(name, '')}`);
}

function pathOf(plural, obj) {
    const namespace = obj.metadata.namespace ? `/namespaces/${obj.metadata.namespace}` : '';
    return `${RBAC}${namespace}/${plural}/${obj.metadata.name}`;
}

// `plural` is roles or rolebindings. They may be in any namespace.
async function namespaced(r, plural, name) {
    const lists = await Promise.all(['-secret', '-work'].map(
        suffix => api.get(r, `${RBAC}/${plural}?fieldSelector=metadata.name%3D${roleName(name, suffix)}`)));
    return lists[0].items.concat(lists[1].items);
}

function isBound(obj, user) {
    return Boolean(obj) && (obj.subjects || []).some(subject => subject.kind === 'User' && subject.name === user);
}

function isRegistering(found, user) {
    return annotation(found, REGISTERING) === user;
}

async function mayKeepSecretsIn(r, namespace, name, user) {
    const path = `${RBAC}/namespaces/${namespace}/rolebindings/${roleName(name, '-secret')}`;
    const found = /^[-a-z0-9]+$/.test(namespace) && await api.get(r, path);
    return isBound(found, user);
}

function record(r, name) {
    return api.get(r, `${RECORDS}/fedctl-agent-of-${name}`);
}

// It fails with a conflict if the record is no longer `known`.
function writeRecord(r, name, known, changes) {
    const metadata = {name: `fedctl-agent-of-${name}`, labels: {'app.kubernetes.io/managed-by': 'fedctl'}};
    const body = Object.assign({apiVersion: 'v1', kind: 'ConfigMap', metadata}, known);
    body.data = Object.assign({format: '1'}, body.data, changes);
    return known ? api.call(r, 'PUT', `${RECORDS}/${metadata.name}`, body) : api.call(r, 'POST', RECORDS, body);
}

// Kubernetes authorizes a watch only as it begins, so the name's last holder could see the next one's Works.
// A change to the CRD ends every watch of its kind a second later, and those who still may watch begin again.
async function endWatchesOfWorks(r) {
    const definition = await api.get(r, WORK_DEFINITION);
    definition.spec.versions[0].schema.openAPIV3Schema.title = new Date().toISOString();
    const changed = await api.call(r, 'PUT', WORK_DEFINITION, definition);
    delete changed.spec.versions[0].schema.openAPIV3Schema.title;
    await api.call(r, 'PUT', WORK_DEFINITION, changed);
    await pause(2000);
}

// `user` is empty for a member whose Cluster an administrator creates.
async function handOver(r, name, user, more) {
    const known = await record(r, name), earlier = known && known.data.user;
    if (earlier && earlier !== user) {
        await endWatchesOfWorks(r);
    }
    const changes = Object.assign({user}, more);
    if (known ? Object.keys(changes).some(key => known.data[key] !== changes[key]) : user) {
        await writeRecord(r, name, known, changes);
    }
}

// The agent has a Cluster now. Its roles end with that, and no agent before it keeps them.
async function settle(r, found, owner, user) {
    const name = owner.metadata.name, isNew = isRegistering(found, user);
    if (!isBound(found, user) || (!isNew && annotation(found, REGISTERED) === user)) {
        return;
    }
    const owners = [{apiVersion: owner.apiVersion, kind: owner.kind, name, uid: owner.metadata.uid}];
    const write = (plural, obj) => {
        obj.metadata.ownerReferences = owners;
        obj.subjects = obj.subjects && obj.subjects.filter(subject => !isNew || subject.name === user);
        return api.call(r, 'PUT', pathOf(plural, obj), obj);
    };
    const parts = await Promise.all([
        namespaced(r, 'roles', name),
        namespaced(r, 'rolebindings', name),
        api.get(r, `${RBAC}/clusterroles/${roleName(name, '')}`),
    ]);
    await Promise.all([].concat(
        parts[0].map(role => write('roles', role)),
        parts[1].map(each => write('rolebindings', each)),
        parts[2] ? [write('clusterroles', parts[2])] : []));
    await handOver(r, name, user, identity.isPlain(user) ? {plainNameIssued: 'true'} : {});
    found.metadata.annotations = Object.assign({}, found.metadata.annotations);
    found.metadata.annotations[REGISTERED] = user;
    if (isNew) {
        delete found.metadata.annotations[REGISTERING];
    }
    await write('clusterrolebindings', found);
}

// An administrator is adding a member. True if an agent had roles under that name, which it has now lost.
// The emptied binding stays, so that no token can reserve the name again before the Cluster exists.
async function evict(r, name) {
    const found = await binding(r, name);
    if (!found || await cluster(r, name)) {
        return false;
    }
    const metadata = {name: found.metadata.name, labels: found.metadata.labels};
    await api.call(r, 'PUT', pathOf('clusterrolebindings', found), {metadata, roleRef: found.roleRef});
    const others = await namespaced(r, 'rolebindings', name);
    await Promise.all(others.map(each => api.call(r, 'DELETE', pathOf('rolebindings', each))));
    // Each API server learns of this from a cache of its own.
    await pause(1000);
    return true;
}

export default {
    REGISTERING, cluster, binding, namespaced, isRegistering, mayKeepSecretsIn,
    record, writeRecord, handOver, settle, evict,
};
