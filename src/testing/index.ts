// `mobula/testing`: a whole cluster on one machine.
export { Cluster, type ClusterNode, type NodeOptions } from './cluster.js';
