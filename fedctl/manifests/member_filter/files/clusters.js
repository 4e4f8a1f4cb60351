// Requests for Clusters, which no admission policy sees.
// What an agent sends is never forwarded: the filter builds a new body, from fields that it knows.
import api from 'api.js';
import identity from 'identity.js';
import names from 'names.js';

const LIST_OPTIONS = [
    'allowWatchBookmarks', 'continue', 'labelSelector', 'limit', 'resourceVersion', 'resourceVersionMatch',
    'sendInitialEvents', 'timeout', 'timeoutSeconds', 'watch',
];
const WRITE_OPTIONS = ['dryRun', 'fieldManager', 'timeout'];
const ROUTE = ['apiEndpoint', 'proxyURL', 'insecureSkipTLSVerification'];
const PLACE = ['provider', 'region', 'zone', 'zones'];
const REFERENCES = {secretRef: '', impersonatorSecretRef: '-impersonator'};
const OWN_NOTES = /^fedctl\.io\/(agent-(version|namespace)|cert-rotation|credential-(begins|expires)|chosen-endpoint|reminder)$/;

function query(r, options) {
    return options
        .filter(key => typeof r.args[key] === 'string')
        .map(key => `${key}=${encodeURIComponent(r.args[key])}`)
        .join('&');
}

function isDryRun(r) {
    return r.args.dryRun === 'All';
}

function body(r) {
    try {
        const sent = JSON.parse(r.requestText);
        return {metadata: sent.metadata || {}, spec: sent.spec || {}, status: sent.status};
    } catch (error) {
        throw api.failure(400, 'a Cluster must be sent as JSON');
    }
}

function copy(keys, from, to) {
    keys.forEach(key => { to[key] = from[key]; });
    return to;
}

function ownNotes(cluster) {
    return Object.keys(cluster.metadata.annotations || {}).filter(key => OWN_NOTES.test(key));
}

function withNotes(base, sent) {
    const annotations = Object.assign({}, base.metadata.annotations);
    const keys = ownNotes(base).concat(ownNotes(sent));
    return Object.assign({}, base.metadata, {annotations: copy(keys, sent.metadata.annotations || {}, annotations)});
}

// The name of the member with that ID. The list is searched as text, since it can be tens of megabytes.
async function memberWithId(r, id) {
    const reply = await api.ask(r, 'GET', `${api.CLUSTERS}?resourceVersion=0`);
    const list = reply.responseBuffer, start = '"metadata":{"name":"';
    const at = list.indexOf(`"spec":{"id":${JSON.stringify(id)}`);
    if (at < 0) {
        return null;
    }
    const from = list.lastIndexOf(start, at) + start.length;
    return list.toString('utf8', from, list.indexOf('"', from));
}

async function registration(r, base, sent, user) {
    const name = base.metadata.name, spec = sent.spec;
    if (spec.syncMode !== 'Pull') {
        throw api.refusal('an agent may register only in pull mode');
    }
    const wanted = copy(ROUTE.concat(PLACE, ['id', 'syncMode', 'taints']), spec, Object.assign({}, base.spec));
    for (let field in REFERENCES) {
        const given = spec[field], own = name + REFERENCES[field];
        if (given && !(given.name === own && await names.mayKeepSecretsIn(r, given.namespace, name, user))) {
            throw api.refusal(`spec.${field} of ${name} may refer only to its own Secret, ${own}`);
        }
        wanted[field] = given ? {namespace: given.namespace, name: own} : undefined;
    }
    const twin = spec.id && await memberWithId(r, spec.id);
    if (twin && twin !== name) {
        throw api.refusal(`this cluster is a member already, under the name ${twin}`);
    }
    return {metadata: Object.assign(withNotes(base, sent), {labels: sent.metadata.labels}), spec: wanted};
}

function update(r, stored, sent) {
    // The agent repeats its flags whenever it starts, and would exit if an administrator's later edit got it refused.
    const isStarting = /^karmada-agent\//.test(r.headersIn['User-Agent'] || '');
    const fixed = ['id', 'syncMode', 'taints'].concat(Object.keys(REFERENCES), isStarting ? [] : PLACE);
    const changed = fixed.filter(key => !api.same(sent.spec[key], stored.spec[key])).map(key => `spec.${key}`);
    if (!api.same(sent.metadata.labels, stored.metadata.labels)) {
        changed.push('metadata.labels');
    }
    if (changed.length) {
        throw api.refusal(`only an administrator may change ${changed.join(', ')} of ${stored.metadata.name}`);
    }
    return {metadata: withNotes(stored, sent), spec: copy(ROUTE, sent.spec, Object.assign({}, stored.spec))};
}

function forward(r, path, cluster) {
    const whole = Object.assign({apiVersion: 'cluster.karmada.io/v1alpha1', kind: 'Cluster'}, cluster);
    return api.asCaller(r, r.method, `${path}?${query(r, WRITE_OPTIONS)}`, whole);
}

// A failure here must not fail the write. The agent's next one tries again.
async function settle(r, binding, cluster, user) {
    try {
        await (isDryRun(r) || names.settle(r, binding, cluster, user));
    } catch (error) {
        api.statusOf(r, error);
    }
}

async function create(r, name, user) {
    const sent = body(r), binding = await names.binding(r, name);
    if (sent.metadata.name !== name) {
        throw api.refusal(`the agent of ${name} may create no other Cluster`);
    }
    if (!names.isRegistering(binding, user)) {
        throw api.refusal(`this agent has registered before, and may not create the Cluster ${name} again`);
    }
    const wanted = await registration(r, {metadata: {name}}, sent, user);
    const reply = await forward(r, api.CLUSTERS, wanted);
    if (reply.code === 201) {
        await settle(r, binding, JSON.parse(reply.text), user);
    }
    return reply;
}

async function replace(r, path, name, user) {
    const sent = body(r), found = await Promise.all([names.cluster(r, name), names.binding(r, name)]);
    const stored = found[0], binding = found[1];
    if (!stored) {
        return api.asCaller(r, 'GET', `${api.CLUSTERS}/${name}`);
    }
    if (sent.metadata.resourceVersion && sent.metadata.resourceVersion !== stored.metadata.resourceVersion) {
        throw api.failure(409, `the Cluster ${name} has been modified; read it again and repeat the change`);
    }
    let wanted;
    if (path.endsWith('/status')) {
        // Karmada would store the spec and the labels of a status update too.
        wanted = Object.assign({}, stored, {status: sent.status});
    } else if (names.isRegistering(binding, user)) {
        wanted = await registration(r, stored, sent, user);
    } else {
        wanted = update(r, stored, sent);
    }
    const reply = await forward(r, path, wanted);
    if (reply.code === 200) {
        await settle(r, binding, stored, user);
    }
    return reply;
}

// With other options, an agent could leave its roles and Secrets behind.
function remove(r, path) {
    let sent;
    try {
        sent = JSON.parse(r.requestText || '{}');
    } catch (error) {
        throw api.failure(400, 'the options must be sent as JSON');
    }
    const options = {kind: 'DeleteOptions', apiVersion: 'v1', preconditions: sent.preconditions};
    options.dryRun = isDryRun(r) ? ['All'] : sent.dryRun;
    return api.asCaller(r, 'DELETE', path, options);
}

async function forAgent(r, path, user) {
    const name = identity.memberOf(user), own = `${api.CLUSTERS}/${name}`;
    const request = identity.isName(name) && `${r.method} ${path}`;
    if (request === `GET ${api.CLUSTERS}`) {
        r.variables.target = `${path}?fieldSelector=metadata.name%3D${name}&${query(r, LIST_OPTIONS)}`;
        return api.PASS;
    }
    if (request === `GET ${own}`) {
        return api.PASS;
    }
    if (request === `POST ${api.CLUSTERS}`) {
        return create(r, name, user);
    }
    if (request === `PUT ${own}` || request === `PUT ${own}/status`) {
        return replace(r, path, name, user);
    }
    if (request === `DELETE ${own}`) {
        return remove(r, path);
    }
    throw api.refusal(`the agent of ${name} may only read, replace and delete its own Cluster`);
}

function outline(cluster, id) {
    const spec = {id, syncMode: cluster.spec.syncMode};
    return {apiVersion: cluster.apiVersion, kind: cluster.kind, metadata: {name: cluster.metadata.name}, spec};
}

// Whoever registers must learn whether a name is taken, and whether its own cluster is a member. It learns no more.
async function forGenerator(r, path) {
    const name = path.slice(api.CLUSTERS.length + 1);
    if (r.method === 'GET' && path === `${api.CLUSTERS}/${name}` && identity.isName(name)) {
        const reply = await api.asCaller(r, 'GET', path);
        return reply.code === 200 ? {code: 200, body: outline(JSON.parse(reply.text))} : reply;
    }
    const asked = /^spec\.id=([-0-9a-f]{36})$/.exec(r.args.fieldSelector || '');
    if (!(r.method === 'GET' && path === api.CLUSTERS && asked)) {
        throw api.refusal('a token may only ask whether a name or a cluster ID is taken');
    }
    const twin = await memberWithId(r, asked[1]);
    const cluster = twin && await names.cluster(r, twin);
    const items = cluster ? [outline(cluster, asked[1])] : [];
    return {code: 200, body: {apiVersion: 'cluster.karmada.io/v1alpha1', kind: 'ClusterList', metadata: {}, items}};
}

function mayCreate(r, path) {
    if (r.method === 'POST') {
        return path === api.CLUSTERS;
    }
    return r.method === 'PATCH' && /^application\/apply-patch/.test(r.headersIn['Content-Type'] || '') &&
        path.startsWith(`${api.CLUSTERS}/`) && identity.isName(path.slice(api.CLUSTERS.length + 1));
}

async function forAdministrator(r, path) {
    const name = r.method === 'POST' ? body(r).metadata.name : path.slice(api.CLUSTERS.length + 1);
    if (identity.isName(name) && !isDryRun(r)) {
        const found = await Promise.all([names.evict(r, name), names.record(r, name)]);
        if (found[1] && !await names.cluster(r, name)) {
            await names.handOver(r, name, '');
        }
    }
    return api.PASS;
}

export default {mayCreate, forAgent, forGenerator, forAdministrator};
